#!/usr/bin/env python3
"""Measures how many spans `driftgate serve` stores per CPU second, beside what Rotel receives.

Every span is distinct and about 600 bytes, 500 to a request, as protobuf over HTTP on loopback.
Half are model calls and half tool calls. Each trace is a session. The daemon's time includes
working out every session's metrics. Linux only, as it reads /proc.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SPANS_PER_REQUEST = 500
SENDERS = 4
START_NS = 1_772_323_200 * 10**9


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, payload: bytes) -> bytes:
    return varint(tag << 3 | 2) + varint(len(payload)) + payload


def attribute(key: str, value: str | int, tag: int = 9) -> bytes:
    encoded = field(1, value.encode()) if isinstance(value, str) else b"\x18" + varint(value)
    return field(tag, field(1, key.encode()) + field(2, encoded))


def attributes(values: dict[str, str | int]) -> bytes:
    return b"".join(attribute(f"gen_ai.{key}", value) for key, value in values.items())


# `@` stands for a random id of the same length, so that no length has to be worked out again.
ID = "@" * 24
TEXT = "I will change the function and then run the tests again to see whether that was enough."
MODEL = field(5, b"chat gpt-5") + attributes(
    {
        "operation.name": "chat",
        "provider.name": "openai",
        "request.model": "gpt-5",
        "response.id": f"chatcmpl-{ID}",
        "usage.input_tokens": 12_000,
        "usage.cache_read.input_tokens": 9_000,
        "usage.output_tokens": 300,
        "output.messages": json.dumps(
            [{"role": "assistant", "parts": [{"type": "text", "content": TEXT}]}]
        ),
    }
)
TOOLS = [
    field(5, f"execute_tool {name}".encode())
    + attributes(
        {
            "operation.name": "execute_tool",
            "tool.name": name,
            "tool.call.id": f"call_{ID}",
            "tool.call.arguments": json.dumps(arguments),
            "tool.call.result": (TEXT * 3)[:215],
        }
    )
    for name, arguments in (
        ("read_file", {"path": f"src/{ID}.py"}),
        ("edit_file", {"path": f"src/{ID}.py", "new": "x"}),
        ("run_shell", {"command": "pytest -q tests/unit && ruff check ."}),
    )
]
SERVICE = attribute("service.name", "bench", tag=1)


def request(number: int, trace_length: int, projects: int = 0) -> bytes:
    rng = random.Random(number)
    spans: list[bytes] = []
    for index in range(number * SPANS_PER_REQUEST, (number + 1) * SPANS_PER_REQUEST):
        if index % trace_length == 0 or not spans:
            trace = random.Random(-1 - index // trace_length).randbytes(16)
            head = (
                field(1, trace) + field(4, trace[:8]) + attribute("session.id", trace[::-1].hex())
            )
        body = TOOLS[index // 2 % 3] if index % 2 else MODEL
        start = START_NS + index * 10**6
        times = struct.pack("<BQBQ", 0x39, start, 0x41, start + 500_000)
        own = body.replace(ID.encode(), rng.randbytes(12).hex().encode())
        spans.append(field(2, head + field(2, rng.randbytes(8)) + times + own))
    project = attribute("driftgate.project", f"app{number % projects}", 1) if projects else b""
    return field(1, field(1, SERVICE + project) + field(2, b"".join(spans)))


def send(port: int, numbers: range, trace_length: int, projects: int = 0) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    for number in numbers:
        body = request(number, trace_length, projects)
        for _ in range(30):
            connection.request(
                "POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"}
            )
            reply = connection.getresponse()
            reply.read()
            if reply.status != 503:
                break
            time.sleep(1)
        if reply.status != 200:
            sys.exit(f"a request was answered {reply.status}")


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid: int, name: str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) / 1024


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str], home: str) -> Iterator[tuple[int, int]]:
    """Yields the server's process id and HTTP port."""
    port = free_port()
    words = [
        word.format(http=f"127.0.0.1:{port}", grpc=f"127.0.0.1:{free_port()}") for word in command
    ]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        words, env={"HOME": home}, cwd=home, stdout=quiet, stderr=quiet
    ) as server:
        try:
            time.sleep(2)
            yield server.pid, port
        finally:
            server.terminate()


def load(name: str, pid: int, port: int, requests: range, trace_length: int) -> float:
    """Sends the requests, waits until the server is at rest, and returns its spans per CPU second."""
    before = cpu_s(pid)
    with ThreadPoolExecutor(SENDERS) as pool:
        list(
            pool.map(
                lambda first: send(port, requests[first::SENDERS], trace_length), range(SENDERS)
            )
        )
    if name == "driftgate":
        # The daemon would get to this by itself, but only after a rest.
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        body = json.dumps({"request": {"growing": []}})
        connection.request(
            "POST", "/api/v1/call/summarize", body, {"Content-Type": "application/json"}
        )
        if (status := connection.getresponse().status) != 200:
            sys.exit(f"the call for the metrics was answered {status}")
    used = before
    while used != (used := cpu_s(pid)):
        time.sleep(3)
    spans = len(requests) * SPANS_PER_REQUEST
    rate, peak, rest = spans / (used - before), memory_mib(pid, "VmHWM"), memory_mib(pid, "VmRSS")
    print(f"{name:12} {spans:10,} {rate:16,.0f} {peak:9.0f} {rest:10.0f}", flush=True)
    return rate


def stored_spans(driftgate: str, home: str) -> int:
    command = [
        driftgate,
        "metrics",
        "tool_calls",
        "model_calls",
        "--by",
        "agent",
        "--format",
        "json",
    ]
    groups = json.loads(subprocess.check_output(command, env={"HOME": home}, cwd=home))
    return int(sum(groups[0]["metrics"].values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rotel", type=Path, required=True, help="its rotel-agent binary")
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument(
        "--requests", type=int, default=400, help="for the smaller of the two loads"
    )
    parser.add_argument("--trace-length", type=int, default=100)
    parser.add_argument("--idle", type=int, default=20, help="seconds to watch the idle daemon")
    options = parser.parse_args()
    driftgate, length = str(options.driftgate.resolve()), options.trace_length
    serve = [driftgate, "serve", "--http", "{http}", "--grpc", "{grpc}"]
    rotel = [str(options.rotel.resolve()), "start", "--exporter", "blackhole"]
    rotel += ["--otlp-http-endpoint", "{http}", "--otlp-grpc-endpoint", "{grpc}"]

    with tempfile.TemporaryDirectory() as home:
        Path(home, ".claude/projects").mkdir(parents=True)
        with running(serve, home) as (pid, _):
            before = cpu_s(pid)
            time.sleep(options.idle)
            used, memory = cpu_s(pid) - before, memory_mib(pid, "VmRSS")
            print(f"Idle for {options.idle} s: {used:.2f} CPU s, {memory:.0f} MiB")
    print(
        f"{len(request(0, length)) / SPANS_PER_REQUEST:.0f} bytes a span, {length} spans a session"
    )
    print(f"{'':12} {'spans':>10} {'spans per CPU s':>16} {'peak MiB':>9} {'after MiB':>10}")
    for count in (options.requests, 10 * options.requests):
        with tempfile.TemporaryDirectory() as home:
            with running(serve, home) as (pid, port):
                ours = load("driftgate", pid, port, range(count), length)
            if (stored := stored_spans(driftgate, home)) != count * SPANS_PER_REQUEST:
                sys.exit(f"the store holds {stored} spans")
    with tempfile.TemporaryDirectory() as home, running(rotel, home) as (pid, port):
        theirs = load("rotel", pid, port, range(5 * options.requests), length)
    print(f"driftgate stores {ours / theirs:.2f} of what Rotel receives and discards")


if __name__ == "__main__":
    main()
