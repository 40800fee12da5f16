#!/usr/bin/env bash
# The action's own steps: `place` says where the binary and the store are, and `run` runs driftgate.
set -euo pipefail

place() {
  local root=$RUNNER_TEMP/driftgate source
  local folder=$root/stores/$STORE
  source=$(cd "$GITHUB_ACTION_PATH/.." && find . -name .git -prune -o -name target -prune -o -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
  mkdir -p "$folder"
  echo "$root/bin" >> "$GITHUB_PATH"
  echo "DRIFTGATE_DB=$folder/store.db" >> "$GITHUB_ENV"
  {
    echo "folder=$folder"
    echo "binary-key=driftgate-binary/${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH/${source:0:16}"
    # A cache is never overwritten, so each save needs a key of its own.
    echo "store-key=driftgate-store/$STORE/$GITHUB_RUN_ID-$(date +%s%N)"
    command -v driftgate > /dev/null && echo is-installed=true
    [ ! -e "$folder/store.db" ] || echo has-store=true
  } >> "$GITHUB_OUTPUT"
}

run() {
  local code=0
  xargs --no-run-if-empty printf '%s\0' <<< "$ARGS" > "$RUNNER_TEMP/driftgate-args"
  mapfile -d '' words < "$RUNNER_TEMP/driftgate-args"
  driftgate "${words[@]}" --format github --write "markdown=$GITHUB_STEP_SUMMARY" ${JUNIT:+--write "junit=$JUNIT"} || code=$?
  echo "exit-code=$code" >> "$GITHUB_OUTPUT"
  [ "$code" = 3 ] && [ "$ALLOW_UNDECIDED" = true ] || exit "$code"
}

case $1 in
  place) place ;;
  run) run ;;
esac
