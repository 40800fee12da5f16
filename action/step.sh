#!/usr/bin/env bash
# The action's own steps: `place` says where the binary and the store are, `fetch` gets the base commit, and `run` runs driftgate.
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

fetch() {
  # With no checkout there is no file that a pull request could have changed.
  git rev-parse --git-dir > /dev/null 2>&1 || return 0
  git cat-file -e "$BASE^{commit}" 2> /dev/null && return 0
  local depth=()
  [ "$(git rev-parse --is-shallow-repository)" = false ] || depth=(--depth 1)
  # shellcheck disable=SC2016 # git's own shell fills in the token, which keeps it off the command line.
  git -c credential.helper='!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f' \
    fetch --quiet --no-tags "${depth[@]}" origin "$BASE"
}

run() {
  local code=0
  xargs --no-run-if-empty printf '%s\0' <<< "$ARGS" > "$RUNNER_TEMP/driftgate-args"
  mapfile -d '' words < "$RUNNER_TEMP/driftgate-args"
  if [ "${ACCEPT:-}" = true ]; then
    [ "${words[0]:-}" != suite ] || words+=(--accept)
  elif [ -n "${BASE:-}" ] && git rev-parse --git-dir > /dev/null 2>&1; then
    words+=(--rules-from "$BASE")
  fi
  driftgate "${words[@]}" --format github --write "markdown=$GITHUB_STEP_SUMMARY" ${JUNIT:+--write "junit=$JUNIT"} || code=$?
  echo "exit-code=$code" >> "$GITHUB_OUTPUT"
  [ "$code" = 3 ] && [ "$ALLOW_UNDECIDED" = true ] || exit "$code"
}

case $1 in
  place) place ;;
  fetch) fetch ;;
  run) run ;;
esac
