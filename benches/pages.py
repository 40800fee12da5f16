#!/usr/bin/env python3
"""Times each page of the dashboard on a store of 100,000 sessions, one of which has 10,000 calls.

The sessions are those of check.py, and the last few are an incident. The peer, agentsview, draws its
pages in the browser, so its figures are those of the API calls that two of its pages wait for.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from check import write_session

LONG_CALLS = 10_000
REQUESTS = 11
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_long_session(folder: Path, number: int) -> str:
    path = write_session(folder, number, 1)
    header, prompt, *steps = path.read_text().splitlines()
    rounds = [line.replace(path.stem, f"{at}") for at in range(LONG_CALLS) for line in steps]
    path.write_text("\n".join([header, prompt, *rounds[: 2 * LONG_CALLS]]) + "\n")
    return path.stem


@contextmanager
def serving(command: list[str | Path], environment: dict[str, str], probe: str) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as server:
        try:
            deadline = time.monotonic() + 3600
            while server.poll() is None and time.monotonic() < deadline:
                try:
                    HTTP.open(probe).close()
                    break
                except OSError:
                    time.sleep(0.2)
            yield
        finally:
            server.terminate()


def measure(name: str, address: str) -> None:
    times, size = [], 0
    for _ in range(REQUESTS):
        start = time.perf_counter()
        with HTTP.open(address) as response:
            size = len(response.read())
        times.append(1e3 * (time.perf_counter() - start))
    print(f"{name:44}{statistics.median(times):10.0f}{max(times):10.0f}{size / 1024:10.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument("--agentsview", type=Path)
    parser.add_argument("--sessions", type=int, default=100_000)
    parser.add_argument("--projects", type=int, default=1)
    parser.add_argument("--port", type=int, default=7790)
    options = parser.parse_args()
    binary, count = options.driftgate.resolve(), options.sessions
    base = f"http://127.0.0.1:{options.port}"
    with tempfile.TemporaryDirectory() as home:
        logs, environment = Path(home, ".pi/agent/sessions/--repo--"), {"HOME": home}

        def driftgate(*arguments: str | Path) -> str:
            command = [binary, *arguments]
            return subprocess.run(
                command, env=environment, cwd=home, capture_output=True, text=True, check=False
            ).stdout

        for number in range(count - 5):
            write_session(logs, number, options.projects)
        long_id = write_long_session(logs, count - 5)
        incident = [write_session(logs, number, 1, True) for number in range(count - 4, count)]
        rows = (
            f"{arm},{repeat},{case},{int((repeat * 7 + case) % 9 > 0)}"
            for arm in "ab"
            for repeat in range(90)
            for case in range(50)
        )
        Path(home, "results.csv").write_text("\n".join(["arm,repeat,case,passed", *rows]))
        driftgate("ingest")
        driftgate("outcomes", "import", "results.csv")
        finding = json.loads(driftgate("findings", "--format", "json"))[-1]["id"]

        cohort = "/cohort?agent=pi&project=app0"
        pages = {
            "overview": "/",
            "overview, all time": "/?since=all",
            "cohort": cohort,
            "cohort, an old window, sorted by cost": f"{cohort}&window=5&sort=-cost",
            "sessions": "/sessions",
            "sessions, sorted by cost, a middle page": f"/sessions?sort=-cost&page={count // 100}",
            "session": f"/session?id={incident[0].stem}",
            "session of 10,000 calls": f"/session?id={long_id}",
            "findings": "/findings",
            "finding": f"/finding?id={finding}",
            "evaluations, 9,000 outcomes": "/evaluations",
        }
        print(f"{'':44}{'median ms':>10}{'worst ms':>10}{'KiB':>10}")
        serve = [binary, "serve", "--no-watch", "--http", str(options.port), "--grpc", "0"]
        with serving(serve, environment, f"{base}/healthz"):
            for name, address in pages.items():
                measure(name, base + address)

        if options.agentsview:
            environment |= {
                "AGENTSVIEW_TELEMETRY_ENABLED": "0",
                "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
            }
            peer = [
                options.agentsview.resolve(),
                "serve",
                "--no-browser",
                "--port",
                str(options.port),
            ]
            with serving(peer, environment, f"{base}/api/v1/sessions/pi:{long_id}"):
                measure(
                    "agentsview: sessions", f"{base}/api/v1/sessions?limit=50&include_one_shot=true"
                )
                measure(
                    "agentsview: summary",
                    f"{base}/api/v1/analytics/summary?from=2024-01-01&to=2026-12-31&include_one_shot=true",
                )
                measure(
                    "agentsview: session of 10,000 calls",
                    f"{base}/api/v1/sessions/pi:{long_id}/messages?limit=200",
                )


if __name__ == "__main__":
    main()
