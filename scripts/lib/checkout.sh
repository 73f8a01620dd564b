# shellcheck shell=bash disable=SC2034
# Where things are in this checkout, and how the scripts speak. Standard output is left to Kiln.

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)
build=$(realpath -m -- "${KILN_BUILD_DIR:-$root/build}")
deps=$root/.deps

say() {
  printf 'kiln: %s\n' "$*" >&2
}

die() {
  say "$@"
  exit 1
}

# Prints the comment that opens the running script, and ends it with the given status.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&$(($1 == 0 ? 1 : 2))
  exit "$1"
}

# Holds a lock on the given file until this shell ends. The second argument is who else may hold it.
take_lock() {
  exec {lock}>"$1"
  flock --nonblock "$lock" || { say "waiting for $2" && flock "$lock"; }
}

# One job a core, as far as memory allows: a file that includes gRPC takes about a gigabyte.
job_count() {
  local cores gigabytes
  cores=$(nproc)
  gigabytes=$(awk '/^MemTotal/ { print int($2 / 1200000) }' /proc/meminfo)
  echo "${KILN_JOBS:-$((gigabytes < 1 ? 1 : gigabytes < cores ? gigabytes : cores))}"
}
