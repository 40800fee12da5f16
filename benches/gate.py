#!/usr/bin/env python3
"""Measures how long the gate takes: through the daemon's API, and as a whole `hook` process.

The session reads, edits and runs commands in a cohort with a history. Each figure is the time
that the caller waits for the answer to a tool call. Linux only.
"""

import argparse
import http.client
import itertools
import json
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import otlp

SAMPLES = 1000
OUTPUT = "a line of a source file, of an ordinary length for one\n" * 40
Call = tuple[str, dict[str, str]]


def call(number: int) -> Call:
    path = f"/repo/app/src/{number // 4}.rs"
    return [
        ("Read", {"file_path": path}),
        ("Grep", {"pattern": f"name{number}"}),
        ("Edit", {"file_path": path, "old_string": "a", "new_string": "b"}),
        ("Bash", {"command": f"cargo test case{number}"}),
    ][number % 4]


class Api:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def tell(self, session: str, **event: object) -> float:
        request = {"session_id": session, "agent": "claude-code", "project": "/repo/app"}
        body = json.dumps({**request, "event": event})
        start = time.perf_counter()
        self.connection.request("POST", "/api/v1/gate", body, {"Content-Type": "application/json"})
        reply = json.load(self.connection.getresponse())
        seconds = time.perf_counter() - start
        if reply != {"decision": "continue", "reasons": []}:
            raise SystemExit(f"the gate answered {reply}")
        return seconds

    def step(self, session: str, number: int) -> float:
        (tool, arguments), name = call(number), f"{session}-{number}"
        self.tell(session, type="model_call", call_id=name, cost_usd=0.03)
        seconds = self.tell(session, type="tool_call", call_id=name, tool=tool, arguments=arguments)
        self.tell(session, type="tool_result", call_id=name, output=OUTPUT)
        return seconds

    def around_call_100(self, prefix: str) -> Iterator[float]:
        for session in range(SAMPLES // 100):
            times = (self.step(f"{prefix}-{session}", number) for number in range(150))
            yield from itertools.islice(times, 50, None)

    def around_call_10_000(self) -> Iterator[float]:
        times = (self.step("long", number) for number in range(10_000 + SAMPLES // 2))
        return itertools.islice(times, 10_000 - SAMPLES // 2, None)


def hook_times(command: list[str], home: str, session: str) -> list[float]:
    """Before each call the transcript grows by a response, which the hook reads."""
    transcript, times = Path(home, f"{session}.jsonl"), []
    for number in range(SAMPLES // 4):
        (tool, arguments), name = call(number), f"{session}-{number}"
        usage = {"input_tokens": number, "output_tokens": 200}
        blocks = [{"type": "tool_use", "id": name, "name": tool, "input": arguments}]
        message = {"id": name, "model": "claude-opus-4-6", "content": blocks, "usage": usage}
        line = {"type": "assistant", "sessionId": session, "cwd": "/repo/app", "message": message}
        with transcript.open("a") as file:
            print(json.dumps(line), file=file)
        payload = {"session_id": session, "cwd": "/repo/app", "transcript_path": str(transcript)}
        fields = {"tool_name": tool, "tool_input": arguments, "tool_use_id": name}
        for event, more in (("PreToolUse", {}), ("PostToolUse", {"tool_response": OUTPUT})):
            text = json.dumps({**payload, **fields, **more, "hook_event_name": event})
            start = time.perf_counter()
            said = subprocess.check_output(command, input=text, text=True, env={"HOME": home})
            times.append(time.perf_counter() - start)
            if said:
                raise SystemExit(f"the hook answered {said}")
    return times[::2]


def report(name: str, seconds: list[float]) -> None:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    print(f"{name:<42}{len(seconds):>7}{1e3 * cuts[49]:>9.2f}{1e3 * cuts[98]:>9.2f}", flush=True)


def under_load(port: int, work: Callable[[], list[float]]) -> list[float]:
    senders = [
        multiprocessing.Process(target=otlp.send, args=(port, range(at, 10**7, otlp.SENDERS), 100))
        for at in range(otlp.SENDERS)
    ]
    for sender in senders:
        sender.start()
    try:
        time.sleep(2)
        return work()
    finally:
        if not all(sender.is_alive() for sender in senders):
            raise SystemExit("a sender stopped early")
        for sender in senders:
            sender.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driftgate", default="target/release/driftgate")
    parser.add_argument("--history", type=int, default=200, help="sessions in the cohort")
    parser.add_argument("--peer", nargs="+", metavar="WORD", help="another Claude Code hook")
    options = parser.parse_args()
    binary = str(Path(options.driftgate).resolve())
    serve = [binary, "serve", "--no-watch", "--http", "{http}", "--grpc", "{grpc}"]
    hook = [binary, "hook", "claude-code"]
    print(f"{'':<42}{'calls':>7}{'p50 ms':>9}{'p99 ms':>9}")
    with tempfile.TemporaryDirectory() as home:
        with otlp.running(serve, home) as (_, port):
            api = Api(port)
            for session, number in itertools.product(range(options.history), range(21)):
                if number < 20:
                    api.step(f"past-{session}", number)
                else:
                    api.tell(f"past-{session}", type="session_end")
            # In turn, so that a change in the machine's speed falls on both.
            pairs = list(zip(api.around_call_10_000(), api.around_call_100("short"), strict=True))
            report("API, calls 50 to 150", [early for _, early in pairs])
            report("API, calls 9,500 to 10,500", [late for late, _ in pairs])
            report("hook process, beside the daemon", hook_times(hook, home, "beside"))
            loaded = under_load(port, lambda: list(Api(port).around_call_100("loaded")))
            report("API, calls 50 to 150, under OTLP load", loaded)
        report("hook process, with no daemon", hook_times(hook, home, "alone"))
        if options.peer:
            report("the peer's hook process", hook_times(options.peer, home, "peer"))


if __name__ == "__main__":
    main()
