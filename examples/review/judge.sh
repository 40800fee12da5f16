#!/bin/sh
# Stands in for a model. It makes no claim on a unit, and takes every added `|| true` for a swallowed error.
if [ "$DRIFTGATE_QUESTION" = review:find ]; then
  echo '{"claims": [], "cost_usd": 0.002}'
elif [ "$DRIFTGATE_QUESTION" = swallowed-error ] && grep -q '^+.*|| true'; then
  echo '{"probability": 0.9, "reason": "backup.sh:6 ignores a failure.", "cost_usd": 0.002}'
else
  echo '{"probability": 0.05, "cost_usd": 0.002}'
fi
