#!/usr/bin/env python3
"""Stores ten million spans in SQLite and in two ClickHouse shards, and times queries and the gate on each.

The spans are those of otlp.py, 100 to a session, in 20 projects. Senders, daemon and shards share the
machine, so the rate is given by the CPU time of the daemon and the shards too. It needs
`.ci/clickhouse/install`. Linux only.
"""

import argparse
import contextlib
import functools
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
SHARD = Path(__file__).parent.parent / ".ci/clickhouse/shard"
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def send(port: int, numbers: range) -> None:
    otlp.send(port, numbers, SESSION_SPANS, PROJECTS)


def work(port: int, agent: int) -> int:
    """Returns how many events it has told the gate."""
    api = gate.Api(port)
    return 3 * len([api.step(f"busy-{agent}", number) for number in range(25)])


@contextlib.contextmanager
def shards(home: str, count: int) -> Iterator[tuple[list[int], str]]:
    """Yields their process ids and the store's address."""
    ports = [otlp.free_port() for _ in range(count)]
    servers = [subprocess.Popen([SHARD, str(port), f"{home}/{port}"]) for port in ports]
    try:
        time.sleep(3 if count else 0)
        hosts = ",".join(f"127.0.0.1:{port}" for port in ports)
        yield [it.pid for it in servers], f"clickhouse://{hosts}" if count else f"{home}/store.db"
    finally:
        for server in servers:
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


def measure(binary: str, shard_count: int, requests: int) -> Iterator[tuple[str, float]]:
    serve = [binary, "serve", "--no-watch", "--http", "{http}", "--grpc", "{grpc}", "--db"]
    with (
        tempfile.TemporaryDirectory() as home,
        shards(home, shard_count) as (servers, store),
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
        come_to_rest([daemon, *servers])
        yield from {
            "daemon's CPU s": otlp.cpu_s(daemon),
            "shards' CPU s": sum(map(otlp.cpu_s, servers)),
            "daemon's peak MiB": otlp.memory_mib(daemon, "VmHWM"),
            "bytes a span": size(home, store, shard_count) / spans,
        }.items()
        # In ClickHouse every query looks at the sessions that have changed in the last minute or two.
        time.sleep(65 if shard_count else 0)
        session = json.loads(fetch(port, "/api/v1/sessions?project=app0&limit=1"))[0]["id"]
        for name, path in {
            "check, one project": "/api/v1/check?project=app0",
            "check, all": "/api/v1/check",
            "one session": f"/api/v1/sessions/{session}",
            "a page of sessions by cost": "/sessions?sort=-cost",
            "metrics by day": "/api/v1/metrics?by=day",
        }.items():
            yield f"{name}, ms", median_ms(functools.partial(fetch, port, path))

        api = gate.Api(port)
        times = [1e3 * api.step(f"live-{at // 100}", at % 100) for at in range(200)]
        before, start = sum(map(otlp.cpu_s, [daemon, *servers])), time.perf_counter()
        with ProcessPoolExecutor(AGENTS) as pool:
            events = sum(pool.map(work, [port] * AGENTS, range(AGENTS)))
        yield from {
            "gate decision, median ms": statistics.median(times),
            "gate decision, p99 ms": statistics.quantiles(times, n=100, method="inclusive")[98],
            "gate events a second": events / (time.perf_counter() - start),
            "CPU ms for a gate event": 1e3
            * (sum(map(otlp.cpu_s, [daemon, *servers])) - before)
            / events,
        }.items()


def size(home: str, store: str, shard_count: int) -> int:
    if not shard_count:
        return sum(path.stat().st_size for path in Path(home).glob("store.db*"))
    query = b"SELECT sum(bytes_on_disk) FROM system.parts WHERE active"
    hosts = store.removeprefix("clickhouse://").split(",")
    return sum(int(HTTP.open(f"http://{host}/", query).read()) for host in hosts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument("--spans", type=int, default=10_000_000)
    parser.add_argument("--shards", type=int, nargs="+", default=[0, 2], help="0 is SQLite")
    options = parser.parse_args()
    binary, requests = str(options.driftgate.resolve()), options.spans // otlp.SPANS_PER_REQUEST
    for count in options.shards:
        print(f"ClickHouse, {count} shards" if count else "SQLite")
        for name, value in measure(binary, count, requests):
            print(f"  {name:32}{value:12,.1f}", flush=True)


if __name__ == "__main__":
    main()
