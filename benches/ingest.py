#!/usr/bin/env python3
"""Times `driftgate ingest` and a query beside ccusage, on the same logs, and prints the ratios.

LOGS must hold claude/projects, codex/sessions and pi. The programs run in turn, with an empty
environment, a new home folder and a warm page cache. The figures are medians.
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


def warm(logs: Path) -> None:
    """A system may drop files from its page cache while the other programs run."""
    for path in logs.rglob("*"):
        if path.is_file():
            path.read_bytes()


def measure(command: list[str], home: str, environment: dict[str, str]) -> Run:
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


def one_round(driftgate: str, ccusage: str, logs: Path, larger: Path | None) -> dict[str, Run]:
    folders = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "PI_AGENT_DIR": "pi"}
    environment = {name: str(logs / folder) for name, folder in folders.items()}
    runs = {}
    warm(logs)
    with tempfile.TemporaryDirectory() as home:
        runs["ccusage"] = measure([ccusage, "daily", "--offline", "--json"], home, environment)
    with tempfile.TemporaryDirectory() as home:
        runs["first ingest"] = measure([driftgate, "ingest", str(logs)], home, {})
        runs["nothing new"] = measure([driftgate, "ingest", str(logs)], home, {})
        runs["metrics by day"] = measure([driftgate, "metrics", "--by", "day"], home, {})
    if larger:
        warm(larger)
        with tempfile.TemporaryDirectory() as home:
            runs["larger ingest"] = measure([driftgate, "ingest", str(larger)], home, {})
    return runs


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
    parser.add_argument("--larger", type=Path, help="more logs, to see how an ingest scales")
    parser.add_argument("--ccusage", type=Path, required=True, help="its native binary")
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()

    logs: Path = options.logs.resolve()
    larger: Path | None = options.larger and options.larger.resolve()
    programs = str(options.driftgate.resolve()), str(options.ccusage.resolve())
    # The first round only loads the programs.
    rounds = [one_round(*programs, logs, larger) for _ in range(options.runs + 1)][1:]
    runs = {name: median([each[name] for each in rounds]) for name in rounds[0]}
    peer, first = runs["ccusage"], runs["first ingest"]

    print(f"{size_mib(logs):.0f} MiB of logs, {os.cpu_count()} cores, {options.runs} runs each")
    print(f"{'':14} {'wall s':>7} {'CPU s':>7} {'peak MiB':>9}  of ccusage's time and memory")
    for name, run in runs.items():
        ratios = f"  {run.wall_s / peer.wall_s:5.2f} {run.peak_mib / peer.peak_mib:5.2f}"
        figures = f"{name:14} {run.wall_s:7.3f} {run.cpu_s:7.3f} {run.peak_mib:9.0f}"
        print(figures + ("" if name == "larger ingest" else ratios))
    share = first.written_mib / size_mib(logs)
    print(f"The store is {first.written_mib:.1f} MiB, {share:.1%} of the logs.")
    if larger:
        more = runs["larger ingest"]
        print(
            f"{size_mib(larger) / size_mib(logs):.1f} times the data takes "
            f"{more.wall_s / first.wall_s:.1f} times as long "
            f"and {more.peak_mib / first.peak_mib:.2f} times the memory."
        )


if __name__ == "__main__":
    main()
