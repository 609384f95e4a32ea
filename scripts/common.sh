# Sourced by the other scripts: where things are.
# shellcheck shell=bash disable=SC2034
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
# Absolute, because commands may change directory before they use it.
build_dir=$(realpath -m "${TRUEPEAK_BUILD_DIR:-$root/build}")
cache_dir=${TRUEPEAK_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/truepeak}

say() { echo "== $*" >&2; }

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 2
}

# The comment at the top of each script is its help.
show_help_if_asked() {
  if [[ ${1-} == -h || ${1-} == --help ]]; then
    sed -n '2,/^[^#]/s/^# \?//p' "$0"
    exit 0
  fi
}

# Prints the folder with the CUDA 13 headers and runtime: an installed toolkit if there is one,
# or else the place where scripts/setup unpacks NVIDIA's wheels.
cuda_root() {
  local folder
  for folder in "${CUDA_HOME-}" /usr/local/cuda; do
    if [[ -n $folder && -e $folder/include/cudaTypedefs.h && -e $folder/lib64/libcudart.so.13 &&
      -e $folder/lib64/libcudart_static.a ]]; then
      echo "$folder"
      return
    fi
  done
  echo "$cache_dir/cuda/nvidia/cu13"
}
