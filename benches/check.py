#!/usr/bin/env python3
"""Times `driftgate check` on a store that grows to 100,000 sessions, and on one new session.

The sessions are synthetic Pi logs with seeded noise. The peer, ccusage, keeps no store, so its
figure is what it costs to answer a question about the same sessions from their files.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2024, 1, 1, tzinfo=UTC)
# More than the sessions between two checkpoints, so that saving one is part of the mean.
NEW_SESSIONS = 50
# The sessions have fixed dates, which would otherwise be too old for a verdict.
CHECK = ("check", "--max-age", "5000w")


def write_session(folder: Path, number: int, projects: int, is_bad: bool = False) -> Path:
    rng, name = random.Random(number), f"{number * 2654435761 % 2**32:08x}"
    stamp = (START + timedelta(minutes=10 * number)).isoformat()
    cwd = f"/repo/app{number % projects}"
    calls = [("read", file) for file in range(1 if is_bad else rng.randint(6, 12))]
    calls += [("edit", file) for file in range(10 if is_bad else rng.randint(4, 6))]
    cost, thinking = 0.02 * rng.lognormvariate(0, 0.3), round(200 * rng.lognormvariate(0, 0.5))
    usage = {"input": 10, "output": 100 + thinking, "reasoning": thinking, "cost": {"total": cost}}
    messages: list[object] = [{"role": "user", "content": "go"}]
    for at, (tool, file) in enumerate(calls):
        key = f"{name}-{at}"
        block = {"type": "toolCall", "id": key, "name": tool, "arguments": {"path": f"{file}.rs"}}
        messages += [
            {"role": "assistant", "responseId": key, "content": [block], "usage": usage},
            {"role": "toolResult", "toolCallId": key, "isError": rng.random() < 0.03},
        ]
    lines: list[object] = [{"type": "session", "id": name, "timestamp": stamp, "cwd": cwd}]
    lines += [{"type": "message", "timestamp": stamp, "message": message} for message in messages]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def milliseconds(home: Path, *command: str | Path) -> float:
    environment = {"HOME": str(home), "PI_AGENT_DIR": str(home / "logs")}
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, cwd=home, capture_output=True, check=False)
    if done.returncode not in (0, 1):
        raise SystemExit(f"{command} failed: {done.stderr.decode()}")
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument("--ccusage", type=Path, help="its native binary")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--projects", type=int, default=1)
    options = parser.parse_args()
    binary, written = options.driftgate.resolve(), 0
    columns = ("sessions", "check ms", "one new ms", "degraded ms", "retuned ms", "ccusage ms")
    print(*(f"{column:>12}" for column in columns))
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "retuned.toml").write_text("sigma.threshold = 2.1")
        for size in options.sizes:
            logs = home / "logs" / str(size)
            for number in range(written, size):
                write_session(logs, number, options.projects)
            milliseconds(home, binary, "ingest", logs)
            check = statistics.median(milliseconds(home, binary, *CHECK) for _ in range(7))
            written = size + NEW_SESSIONS + 3
            new = [
                milliseconds(home, binary, *CHECK, write_session(logs, at, 1, at >= written - 3))
                for at in range(size, written)
            ]
            degraded = statistics.median(milliseconds(home, binary, *CHECK) for _ in range(7))
            retuned = milliseconds(home, binary, *CHECK, "--config", "retuned.toml")
            figures = [size, check, statistics.mean(new[:NEW_SESSIONS]), degraded, retuned]
            if options.ccusage:
                peer = options.ccusage.resolve()
                figures.append(milliseconds(home, peer, "daily", "--offline", "--json"))
            print(*(f"{figure:12.0f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
