#!/usr/bin/env python3
"""Times a first `driftgate ingest` beside ccusage, on the same logs.

LOGS must hold claude/projects, codex/sessions and pi. Both programs run in turn, with an empty
environment and home folder and a warm page cache. The figures are medians.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


@dataclass
class Run:
    wall_s: float
    cpu_s: float
    peak_mib: float
    written_mib: float


def size_mib(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / MIB


def measure(command: list[str], environment: dict[str, str]) -> Run:
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        child = subprocess.Popen(
            command, env={"HOME": home, **environment}, cwd=home, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - started
        if status != 0:
            sys.exit(f"{command[0]} failed")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Run(wall_s, usage.ru_utime + usage.ru_stime, peak_bytes / MIB, size_mib(Path(home)))


def median(runs: list[Run]) -> Run:
    return Run(
        *(
            statistics.median(values)
            for values in zip(*(vars(run).values() for run in runs), strict=True)
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, metavar="LOGS")
    parser.add_argument("--ccusage", type=Path, required=True, help="its native binary")
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()

    logs: Path = options.logs.resolve()
    folders = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "PI_AGENT_DIR": "pi"}
    environment = {name: str(logs / folder) for name, folder in folders.items()}
    ours = [str(options.driftgate.resolve()), "ingest", str(logs)]
    theirs = [str(options.ccusage.resolve()), "daily", "--offline", "--json"]
    # The first pair only warms the page cache.
    pairs = [(measure(ours, {}), measure(theirs, environment)) for _ in range(options.runs + 1)][1:]
    driftgate, ccusage = (median([pair[side] for pair in pairs]) for side in (0, 1))

    print(f"{size_mib(logs):.0f} MiB of logs, {os.cpu_count()} cores, {options.runs} runs each")
    print(f"{'':10} {'wall s':>8} {'CPU s':>8} {'peak MiB':>9} {'stored MiB':>11}")
    for name, run in (("driftgate", driftgate), ("ccusage", ccusage)):
        print(
            f"{name:10} {run.wall_s:8.2f} {run.cpu_s:8.2f} {run.peak_mib:9.0f} {run.written_mib:11.1f}"
        )
    wall, cpu = driftgate.wall_s / ccusage.wall_s, driftgate.cpu_s / ccusage.cpu_s
    print(f"{'ratio':10} {wall:8.2f} {cpu:8.2f} {driftgate.peak_mib / ccusage.peak_mib:9.2f}")


if __name__ == "__main__":
    main()
