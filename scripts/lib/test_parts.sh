# shellcheck shell=bash disable=SC2154
# Runs the parts of scripts/test, each whatever became of those before, and sums them up. Logs go
# into the folder $reports.

summary=()
failed_parts=0

# Takes the part's name, a pattern for the line in which it counts its results, and its command.
run_part() {
  local verdict=ok counts
  printf '\n== %s\n' "$1"
  if ! "${@:3}" 2>&1 | tee "$reports/part.log"; then
    verdict=FAILED
    failed_parts=$((failed_parts + 1))
  fi
  counts=$(grep -aE -- "$2" "$reports/part.log" | tail -n 1 | sed -E 's/^=+ | =+$//g') || true
  summary+=("$(printf '%-12s %-7s %s' "$1" "$verdict" "$counts")")
}

summarise_parts() {
  printf '\n== Summary\n'
  printf '%s\n' "${summary[@]}"
  ((failed_parts == 0))
}
