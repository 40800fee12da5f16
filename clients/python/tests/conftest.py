"""A real daemon for each test, with an empty environment and a home of its own."""

import json
import os
import re
import subprocess

import agents
import pytest

from driftgate import Gate

BINARY = os.environ["DRIFTGATE"]
# The SDK would otherwise send its traces to OpenAI.
agents.set_trace_processors([])


class Daemon:
    def __init__(self, home):
        self.home, self.env = home, {"HOME": str(home)}
        self.process = subprocess.Popen(
            [BINARY, "serve", "--no-watch", "--http", "0", "--grpc", "0"],
            env=self.env,
            cwd=home,
            stderr=subprocess.PIPE,
            text=True,
        )
        line = next(line for line in self.process.stderr if "the dashboard is at" in line)
        self.url = re.search(r"http\S+(?=/$)", line)[0]

    def gate(self, **settings):
        return Gate(url=self.url, **settings)

    def run(self, *arguments):
        return subprocess.check_output([BINARY, *arguments], env=self.env, cwd=self.home)

    def json(self, command):
        return json.loads(self.run(command, "--format", "json"))

    def stop(self):
        self.process.terminate()
        self.process.communicate()


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def daemon(tmp_path):
    daemon = Daemon(tmp_path)
    yield daemon
    if daemon.process.returncode is None:
        daemon.stop()
