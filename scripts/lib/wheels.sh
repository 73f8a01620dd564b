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
  find "$partial/wheels" \( -name 'libnvrtc*.so.*' -o -name 'libcupti.so.*' -o -name 'libnvperf*.so' \) \
    ! -name '*.alt.*' \
    -exec mv -t "$partial/toolkit/lib" {} +
  find "$partial"/wheels/nvidia_cuda_runtime*.dist-info -iname license.txt \
    -exec mv {} "$partial/toolkit/EULA.txt" \;
  echo "$*" >"$partial/toolkit/wheels.txt"
  [[ ! -e $folder ]] || mv "$folder" "$partial/outdated"
  mv "$partial/toolkit" "$folder"
  rm -rf "$partial"
}

# Sets cutlass_root, to nothing if KILN_CUTLASS_ROOT is "none".
find_cutlass() {
  local version=4.2.0.0 partial
  cutlass_root=${KILN_CUTLASS_ROOT:-$deps/cutlass-$version}
  if [[ $cutlass_root == none ]]; then
    cutlass_root=
  elif [[ -z ${KILN_CUTLASS_ROOT:-} && ! -e $cutlass_root ]]; then
    make_venv "$deps/venv"
    say "fetching CUTLASS $version; KILN_CUTLASS_ROOT=none does without it"
    partial=$cutlass_root.partial
    rm -rf "$partial"
    pip_install "$deps/venv" --no-deps --target "$partial" "nvidia-cutlass==$version"
    mkdir "$partial/kept"
    mv "$partial"/{cutlass_library/source/include,*.dist-info/licenses/LICENSE.txt} "$partial/kept"
    mv "$partial/kept" "$cutlass_root"
    rm -rf "$partial"
  fi
  [[ -z $cutlass_root ]] || cutlass_root=$(realpath -ms -- "$cutlass_root")
}
