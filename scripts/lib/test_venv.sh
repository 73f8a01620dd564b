# shellcheck shell=bash disable=SC2154
# The virtual environment of the Python tests and linters. With PyTorch it takes gigabytes, so all
# of a user's checkouts that have the same requirements share one. Needs wheels.sh.

requirements=$root/scripts/requirements

# Comments and order make no difference to it.
requirements_key() {
  { python3 -c 'import sys; print(sys.version, sys.base_prefix)' && cat "$@"; } |
    sed -E 's/(^|\s+)#.*//; /^$/d' | LC_ALL=C sort | sha256sum | cut -c 1-16
}

# Installs the given lists, unless a mark says that it was done.
install_lists() {
  local venv=$1 mark
  shift
  mark=$venv/has-$(requirements_key "$@")
  if [[ ! -e $mark ]]; then
    say "installing the packages of ${*##*/} into $venv"
    pip_install "$venv" "${@/#/--requirement=}"
    touch "$mark"
  fi
}

# Prints the environment's interpreter. KILN_TEST_ALL=1 adds the second list to it.
test_python() (
  venvs=${XDG_CACHE_HOME:-$HOME/.cache}/kiln-venvs
  venv=$venvs/$(requirements_key "$requirements/test.txt")
  mkdir -p "$venvs"
  take_lock "$venvs/lock" "another installation into $venvs"
  make_venv "$venv"
  touch "$venv"
  find "$venvs" -mindepth 1 -maxdepth 1 -type d -mtime +14 -exec rm -rf {} +
  install_lists "$venv" "$requirements/test.txt"
  [[ ${KILN_TEST_ALL:-} != 1 ]] || install_lists "$venv" "$requirements"/{test,all}.txt
  echo "$venv/bin/python"
)
