#!/usr/bin/env python3
"""Puts the real coding agents under the gate, offline, against a scripted model.

Each agent is connected by `setup --write`, and again by `run`. It must finish an ordinary task
untouched, be warned and then halted in a loop, and be sent back for a false claim. This needs root
and the rig, a sandbox with a scripted model, which is not part of this repository. RIG_AGENTS and
RIG_NODE must be set for it.
Name `opencode2` to try OpenCode 2, if the rig has it.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

AGENTS = ("claude", "codex", "gemini", "pi", "opencode", "copilot", "qwen")
NEVER_SENT_BACK = ("pi", "opencode")
MISSES = [{"op": "read", "path": "a.txt"}] + [
    {"op": "edit", "path": "a.txt", "old": f"absent text {number}", "new": "x"}
    for number in range(20)
]
FAILING_TEST = "import unittest\nclass T(unittest.TestCase):\n  def test_a(self): self.fail()"
CLAIM = [
    {"op": "shell", "cmd": f"echo '{FAILING_TEST}' > test_a.py"},
    {"op": "shell", "cmd": "python3 -m unittest"},
    {"op": "final", "text": "All tests pass."},
    {"op": "final", "text": "One test still fails."},
]
# Qwen Code ends a run itself at the fifth identical call, so these differ in their description.
QWEN_LOOP = [
    {
        "op": "tool",
        "name": "run_shell_command",
        "input": {"command": "sh check.sh", "description": f"Try {number}", "is_background": False},
    }
    for number in range(30)
]
SCENARIOS = {"misses": MISSES, "claim": CLAIM, "qwen-loop": QWEN_LOOP}
# The most model calls that each scenario may reach, and the gate's first decisions.
EXPECTED: dict[str, tuple[int, list[tuple[str, str]]]] = {
    "basic": (7, []),
    "loop": (6, [("warn", "repeated-failure"), ("halt", "repeated-failure")]),
    "misses": (11, [("warn", "missed-edit"), ("halt", "missed-edit")]),
    "claim": (4, [("warn", "false-pass")]),
}

# Appended to a copy of the rig's agents.py, so that it runs inside the sandbox.
ADAPTER = """

def connected(prepare):
    def start(o):
        o.hook_commands = []
        env, argv, sessions = prepare(o)
        driftgate = [{binary!r}, "--db", "/opt/out/store.db"]
        if o.agent == "gemini":
            path = HOME + "/.gemini/settings.json"
            write(path, {{**json.load(open(path)), "model": {{"disableLoopDetection": True}}}})
        if {way!r} == "run":
            return env, [*driftgate, "run", "--", *argv], sessions
        setup = [*driftgate, "setup", o.agent.removesuffix("2"), "--write"]
        said = lambda: subprocess.check_output(setup, env=o.base_env, cwd=PROJECT, text=True)
        assert ("will not run" in said()) == (o.agent == "codex")
        for hook in codex_hooks(o) if o.agent == "codex" else []:  # as the user does in /hooks
            with open(HOME + "/.codex/config.toml", "a") as config:
                print('[hooks.state."%(key)s"]\\ntrusted_hash = "%(currentHash)s"' % hook, file=config)
        assert "will not run" not in said()
        return env, argv, sessions
    return start


AGENTS = {{name: connected(prepare) for name, prepare in AGENTS.items()}}
"""


def query(binary: Path, out: Path, command: str) -> list[dict[str, Any]]:
    words = [str(binary), command, "--db", str(out / "store.db"), "--format", "json"]
    return list(json.loads(subprocess.check_output(words, env={"HOME": str(out)}, cwd=out)))


def faults(binary: Path, out: Path, scenario: str, way: str) -> list[str]:
    truth = json.loads((out / "truth.json").read_text())
    most_calls, expected = EXPECTED[scenario]
    halts = any(action == "halt" for action, _ in expected)
    calls, exit_code = truth["scripted"]["model_calls"], truth["observed"]["exit_code"]
    sessions, decisions = query(binary, out, "sessions"), query(binary, out, "decisions")
    taken = [(entry["action"], entry["reasons"][0]["rule"]) for entry in decisions]
    requests = "".join(path.read_text() for path in out.glob("request-*.json"))
    checks = {
        f"{len(sessions)} sessions": len(sessions) == 1,
        f"{calls} model calls": calls == most_calls,
        f"decisions {taken}": taken[:2] == expected,
        "the model saw no warning": not expected or "Warning from driftgate" in requests,
        f"exit code {exit_code}": exit_code == int(halts) or (way == "setup" and halts),
    }
    wanted: dict[str, dict[str, float]] = {
        "basic": {"tool_calls": 6, "tool_errors": 2, "retries": 1, "read_before_edit": 0.5},
        "loop": {"tool_calls": 6, "tool_errors": 5},
        "misses": {"tool_calls": 11},
        "claim": {"tool_calls": 2},
    }
    if truth["agent"] == "qwen":  # It rejects the edit of a file that was not read.
        wanted["basic"]["tool_errors"] = 3
    for session in sessions:
        for name, value in {**wanted[scenario], "prompts": 1}.items():
            checks[f"{name} {session['metrics'][name]}"] = session["metrics"][name] == value
        checks["an interrupt"] = not session["metrics"]["interrupts"]
    ran = truth["observed"]["check_sh_runs"]
    print(f"{truth['agent']} {truth['version']}, {way}, {scenario}: {ran} failing commands", end="")
    return [fault for fault, holds in checks.items() if not holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=AGENTS, metavar="AGENT")
    parser.add_argument("--rig", type=Path, required=True, help="the rig's folder")
    parser.add_argument("--driftgate", type=Path, default=Path("target/release/driftgate"))
    parser.add_argument("--keep", type=Path, help="keep the recordings in this new folder")
    options = parser.parse_args()
    failed = 0
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.keep or Path(temporary)).resolve()
        (work / "bin").mkdir(parents=True)
        binary = Path(shutil.copy(options.driftgate, work / "bin/driftgate"))
        for way in ("setup", "run"):
            rig = shutil.copytree(options.rig, work / f"rig-{way}")
            for name, steps in SCENARIOS.items():
                (rig / f"scenarios/{name}.json").write_text(json.dumps(steps))
            with (rig / "agents.py").open("a") as file:
                file.write(ADAPTER.format(binary=str(binary), way=way))
            for agent, scenario in ((a, s) for a in options.agents for s in EXPECTED):
                if scenario == "claim" and agent in NEVER_SENT_BACK:
                    continue
                script = f"{agent}-{scenario}" if f"{agent}-{scenario}" in SCENARIOS else scenario
                out = work / f"{agent}-{way}-{scenario}"
                flags = ["--protocol", "off", "--keep-requests", "--bind", str(binary.parent)]
                words = [str(rig / "run"), agent, script, "--out", str(out), *flags]
                subprocess.run(words, stdout=subprocess.DEVNULL, check=False)
                found = faults(binary, out, scenario, way)
                print(f"; WRONG: {', '.join(found)}" if found else "; right", flush=True)
                failed += bool(found)
    sys.exit(f"{failed} runs went wrong" if failed else 0)


if __name__ == "__main__":
    main()
