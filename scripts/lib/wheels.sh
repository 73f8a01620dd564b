# shellcheck shell=bash disable=SC2154
# What comes from PyPI. Needs checkout.sh and packages.sh.

# Each step writes its mark last, so an interrupted one is done again.
make_venv() {
  if [[ ! -x $1/bin/python || ! -e $1/installed ]]; then
    install_packages pip
    python3 -m venv --clear "$1" >&2
    touch "$1/installed"
  fi
}

# Takes the virtual environment, then pip's arguments.
pip_install() {
  "$1/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
    --only-binary :all: "${@:2}" >&2 || die "pip failed, as shown above; run this again to retry"
}

# Lays NVIDIA's wheels out as one toolkit in the given folder, which appears only when complete.
fetch_cuda_wheels() {
  local folder=$1 partial=$1.partial part
  shift
  if [[ -e $folder/wheels.txt && $(<"$folder/wheels.txt") == "$*" ]]; then
    return
  fi
  make_venv "$deps/venv"
  say "fetching NVRTC and the CUDA headers: $*"
  rm -rf "$partial"
  mkdir -p "$partial"/toolkit/{include,lib}
  pip_install "$deps/venv" --no-deps --target "$partial/wheels" "$@"
  # CUDA 12 has a folder for each wheel, and CUDA 13 one for all.
  for part in "$partial"/wheels/nvidia/*/include; do
    cp -rlf "$part/." "$partial/toolkit/include"
  done
  find "$partial/toolkit/include" -name __init__.py -delete
  find "$partial/wheels" -name 'libnvrtc*.so.*' ! -name '*.alt.*' \
    -exec mv -t "$partial/toolkit/lib" {} +
  find "$partial"/wheels/nvidia_cuda_runtime*.dist-info -iname license.txt \
    -exec mv {} "$partial/toolkit/EULA.txt" \;
  echo "$*" >"$partial/toolkit/wheels.txt"
  [[ ! -e $folder ]] || mv "$folder" "$partial/outdated"
  mv "$partial/toolkit" "$folder"
  rm -rf "$partial"
}
