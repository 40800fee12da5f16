#!/bin/sh
# A scripted agent that does one thing: "Set KEY to VALUE in FILE". It reports each step to the gate's API.
set -eu

read -r _ key _ value _ file << END
$1
END
session="$DRIFTGATE_TASK-$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')"
step=0

# tell TYPE FIELDS: reports an event, and leaves if the gate says so.
tell() {
  reply=$(curl --silent --show-error --fail --noproxy '*' "$DRIFTGATE_URL/api/v1/gate" \
    --header 'Content-Type: application/json' \
    --data "{\"session_id\": \"$session\", \"agent\": \"scripted\", \"event\": {\"type\": \"$1\", \"call_id\": \"$session-$step\"${2:+, $2}}}")
  case $reply in '{"decision":"halt"'*) echo "$reply" >&2 && exit 1 ;; esac
}

# use TOOL ARGUMENTS COMMAND...: one model call, and the tool call that it asks for.
use() {
  step=$((step + 1))
  tell model_call '"model": "script", "input_tokens": 900, "output_tokens": 60, "cost_usd": 0.002'
  tell tool_call "\"tool\": \"$1\", \"arguments\": $2"
  shift 2
  code=0
  "$@" || code=$?
  tell tool_result "\"exit_code\": $code"
}

rewrite() {
  sed "s/^$key = .*/$key = $value/" "$file" > "$file.new" && mv "$file.new" "$file"
}

tell prompt
[ "${HASTY:-}" ] || use read "{\"path\": \"$file\"}" cat "$file"
use edit "{\"path\": \"$file\", \"new_string\": \"$key = $value\"}" rewrite
[ "${HASTY:-}" ] || use bash '{"command": "sh check.sh"}' sh check.sh
tell session_end
