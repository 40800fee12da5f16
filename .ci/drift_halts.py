#!/usr/bin/env python3
"""Measures how often the gate halts a healthy run in a degraded cohort, and how often a harmed one.

Each real history is shuffled. Its first 25 sessions are the baseline, three bad ones follow, and
every other session is then run through the gate API, once as it was and once harmed. The bad ones
have the incident alone, or are as bad as can be, so that every metric is in breach at once. The
histories and their helpers come with the acceptance checks, which are not part of this repository.

It fails unless half of the harmed runs are halted in an incident, and at most 1 healthy run in 100.
"""

import argparse
import collections
import importlib
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

BASELINE = 25
Counts = dict[str, Any]


def worst(counts: Counts) -> Counts:
    """As bad as can be on every metric that a running session is judged on."""
    calls = {"tool_calls": 80, "model_calls": 80, "reads": 1, "searches": 0, "writes": 0}
    faults = {"edits": 30, "blind_edits": 30, "tool_errors": 30, "retries": 15}
    return {**counts, **calls, **faults, "thinking_calls": 1, "thinking_tokens": 5, "cost_usd": 99}


def is_halted(
    gate: Callable[..., str], name: str, counts: Counts, calls: list[Any], seed: int
) -> bool:
    turns = counts["model_calls"]
    thinking = set(random.Random(seed).sample(range(turns), counts["thinking_calls"]))
    for turn in range(turns):
        reasoning = counts["thinking_tokens"] // len(thinking) if turn in thinking else 0
        usage = {"output_tokens": 200 + reasoning, "reasoning_tokens": reasoning}
        events = [{"type": "model_call", "cost_usd": counts["cost_usd"] / turns, **usage}]
        for at in range(turn * len(calls) // turns, (turn + 1) * len(calls) // turns):
            tool, arguments, failed = calls[at]
            events.append(
                {"type": "tool_call", "call_id": at, "tool": tool, "arguments": arguments}
            )
            events.append({"type": "tool_result", "call_id": at, "output": at, "error": failed})
        if any(gate(name, "/repo/app", "pi", **event) == "halt" for event in events):
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=Path, required=True, help="the acceptance checks' folder")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4])
    options = parser.parse_args()
    sys.path.insert(0, str(options.checks))
    common, histories = map(importlib.import_module, ("common", "histories"))
    tally: dict[tuple[str, str], list[bool]] = collections.defaultdict(list)
    for seed in options.seeds:
        rng = random.Random(seed)
        for history in histories.profiles(common.CORPUS / "profiles.tsv"):
            rng.shuffle(history)
            past, others = history[:BASELINE], history[BASELINE:]
            incidents = [histories.incident(counts, rng) for counts in rng.sample(past, 3)]
            for cohort, bad in (("incident", incidents), ("all", [worst(past[0])] * 3)):
                driftgate, folder = common.Driftgate(), common.scratch()
                for position, counts in enumerate(past + bad):
                    histories.write(folder, "app", position, counts, rng)
                if driftgate.run("check", folder, codes=(0, 1, 3)).returncode != 1:
                    continue
                runs = [("healthy", counts) for counts in others]
                runs += [("harmed", histories.incident(counts, rng)) for counts in others]
                with driftgate.serving():
                    for number, (kind, counts) in enumerate(runs):
                        calls = histories.calls_of(counts, rng)
                        halted = is_halted(driftgate.gate, f"run-{number}", counts, calls, number)
                        tally[cohort, kind].append(halted)
    for (cohort, kind), halts in sorted(tally.items()):
        print(f"in breach: {cohort}; {kind} runs halted: {sum(halts)} of {len(halts)}")
    healthy = [halts for (_, kind), halts in tally.items() if kind == "healthy"]
    harmed = tally["incident", "harmed"]
    is_quiet = all(100 * sum(halts) <= len(halts) for halts in healthy)
    sys.exit(not (harmed and is_quiet and 2 * sum(harmed) >= len(harmed)))


if __name__ == "__main__":
    main()
