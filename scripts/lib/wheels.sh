# shellcheck shell=bash disable=SC2154
# What comes from PyPI, into .deps/. Needs checkout.sh and packages.sh.

# Each step writes its mark last, so an interrupted one is done again.
make_venv() {
  if [[ ! -x $deps/venv/bin/python || ! -e $deps/venv/installed ]]; then
    install_packages pip
    python3 -m venv --clear "$deps/venv" >&2
    touch "$deps/venv/installed"
  fi
}

install_in_venv() {
  make_venv
  if [[ $(<"$deps/venv/installed") != "$*" ]]; then
    say "fetching $*"
    pip_install "$@"
    echo "$*" >"$deps/venv/installed"
  fi
}

pip_install() {
  "$deps/venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
    --only-binary :all: "$@" >&2 || die "pip failed, as shown above; run this again to retry"
}

# Lays NVIDIA's wheels out as one toolkit in the given folder, which appears only when complete.
fetch_cuda_wheels() {
  local folder=$1 partial=$1.partial part
  shift
  if [[ -e $folder/wheels.txt && $(<"$folder/wheels.txt") == "$*" ]]; then
    return
  fi
  make_venv
  say "fetching NVRTC and the CUDA headers: $*"
  rm -rf "$partial"
  mkdir -p "$partial"/toolkit/{include,lib}
  pip_install --no-deps --target "$partial/wheels" "$@"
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
