#!/usr/bin/env python3
"""Stores spans in SQLite, in one ClickHouse server and in a cluster, and times queries and the gate on each.

The spans are those of otlp.py, 100 to a session, in 20 projects. Senders, daemon and servers share the
machine, so the rate is given by the CPU time of the daemon and the servers too. It needs
`.ci/clickhouse/install`. Linux only.
"""

import argparse
import contextlib
import functools
import itertools
import json
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gate
import otlp

AGENTS = 8
PROJECTS = 20
SESSION_SPANS = 100
RUNS_PER_AGENT = 10
RUN_CALLS = 100
SERVER = Path(__file__).parent.parent / ".ci/clickhouse/server"
ROLES = {"sqlite": [], "server": ["alone"], "cluster": ["zookeeper", "0", "1", "2", "3"]}
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def send(port: int, numbers: range) -> None:
    otlp.send(port, numbers, SESSION_SPANS, PROJECTS)


def work(port: int, agent: int) -> list[float]:
    """Returns the wait for each tool call, which comes between a model call and a result."""
    api = gate.Api(port)
    steps = itertools.product(range(RUNS_PER_AGENT), range(RUN_CALLS))
    return [api.step(f"busy-{agent}-{run}", number) for run, number in steps]


@contextlib.contextmanager
def servers(home: str, kind: str) -> Iterator[tuple[list[int], list[str], str]]:
    """Yields their process ids, ClickHouse's hosts and the store's address."""
    ports = [str(otlp.free_port()) for _ in range(13)]
    started = [subprocess.Popen([SERVER, role, f"{home}/{role}", *ports]) for role in ROLES[kind]]
    hosts = [f"127.0.0.1:{port}" for port in ports[: min(len(started), 4)]]
    address = f"clickhouse://{','.join(hosts)}" + ("?cluster=fleet" if kind == "cluster" else "")
    try:
        time.sleep(3 * len(hosts))
        yield [it.pid for it in started], hosts, address if hosts else f"{home}/store.db"
    finally:
        for server in started:
            server.kill()
            server.wait()


def fetch(port: int, path: str) -> bytes:
    with HTTP.open(f"http://127.0.0.1:{port}{path}") as response:
        return bytes(response.read())


def median_ms(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def come_to_rest(pids: list[int]) -> None:
    before = 0.0
    while (used := sum(map(otlp.cpu_s, pids))) > before + 0.3:
        before = used
        time.sleep(3)


def measure(binary: str, kind: str, requests: int) -> Iterator[tuple[str, float]]:
    serve = [binary, "serve", "--no-watch", "--http", "{http}", "--grpc", "{grpc}", "--db"]
    with (
        tempfile.TemporaryDirectory() as home,
        servers(home, kind) as (pids, hosts, store),
        otlp.running([*serve, store], home) as (daemon, port),
    ):
        spans, start = requests * otlp.SPANS_PER_REQUEST, time.perf_counter()
        with ProcessPoolExecutor(senders := 16) as pool:
            list(
                pool.map(
                    send, [port] * senders, [range(at, requests, senders) for at in range(senders)]
                )
            )
        groups = json.loads(
            fetch(port, "/api/v1/metrics?name=tool_calls&name=model_calls&by=agent")
        )
        yield "spans a second", spans / (time.perf_counter() - start)
        if (stored := sum(groups[0]["metrics"].values())) != spans:
            raise SystemExit(f"the store holds {stored} spans")
        come_to_rest([daemon, *pids])
        yield from {
            "daemon's CPU s": otlp.cpu_s(daemon),
            "servers' CPU s": sum(map(otlp.cpu_s, pids)),
            "daemon's peak MiB": otlp.memory_mib(daemon, "VmHWM"),
            "bytes a span": size(home, hosts) / spans,
        }.items()
        # In ClickHouse every query looks at the sessions that have changed in the last minute or two.
        time.sleep(65 if hosts else 0)
        session = json.loads(fetch(port, "/api/v1/sessions?project=app0&limit=1"))[0]["id"]
        for name, path in {
            "check, one project": "/api/v1/check?project=app0",
            "check, all": "/api/v1/check",
            "one session": f"/api/v1/sessions/{session}",
            "a page of sessions by cost": "/sessions?sort=-cost",
            "metrics by day": "/api/v1/metrics?by=day",
        }.items():
            yield f"{name}, ms", median_ms(functools.partial(fetch, port, path))

        yield from measure_gate(port, [daemon, *pids])


def measure_gate(port: int, pids: list[int]) -> Iterator[tuple[str, float]]:
    """The rate and the CPU time include storing every event, and working out the runs' metrics."""
    before, start = sum(map(otlp.cpu_s, pids)), time.perf_counter()
    with ProcessPoolExecutor(AGENTS) as pool:
        waits = [1e3 * it for own in pool.map(work, [port] * AGENTS, range(AGENTS)) for it in own]
    group = json.loads(fetch(port, "/api/v1/metrics?name=tool_calls&by=agent&agent=claude-code"))[0]
    if (stored := group["metrics"]["tool_calls"]) != len(waits):
        raise SystemExit(f"the store holds {stored} of {len(waits)} tool calls")
    events = 3 * len(waits)
    yield from {
        "gate events a second": events / (time.perf_counter() - start),
        "CPU ms for a gate event": 1e3 * (sum(map(otlp.cpu_s, pids)) - before) / events,
        "gate decision, median ms": statistics.median(waits),
        "gate decision, p99 ms": statistics.quantiles(waits, n=100, method="inclusive")[98],
    }.items()


def size(home: str, hosts: list[str]) -> int:
    """The bytes on disk, with every replica."""
    if not hosts:
        return sum(path.stat().st_size for path in Path(home).glob("store.db*"))
    query = b"SELECT sum(bytes_on_disk) FROM system.parts WHERE active"
    return sum(int(HTTP.open(f"http://{host}/", query).read()) for host in hosts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--stores", nargs="+", choices=ROLES, default=list(ROLES))
    options = parser.parse_args()
    binary, requests = str(options.driftgate.resolve()), options.spans // otlp.SPANS_PER_REQUEST
    for kind in options.stores:
        print(kind)
        for name, value in measure(binary, kind, requests):
            print(f"  {name:32}{value:12,.2f}", flush=True)


if __name__ == "__main__":
    main()
