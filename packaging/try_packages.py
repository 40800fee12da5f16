"""Installs the wheel and the npm packages of a folder, each in a fresh place, and uses them.

Usage: try_packages.py FOLDER. Nothing is fetched, and no Rust is on the path.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

IS_WINDOWS = os.name == "nt"
TIMEOUT_S = 120
CALL = {
    "hook_event_name": "PreToolUse",
    "session_id": "trial",
    "tool_name": "Read",
    "tool_use_id": "1",
    "tool_input": {"file_path": "a.txt"},
}


def find(program: str) -> str:
    """The path of a program on the caller's own PATH."""
    return shutil.which(program) or sys.exit(f"{program} is not installed")


class Home:
    """An empty home folder, and an environment that leads only there."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder = folder
        names = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TMP", "TEMP"]
        self.env = dict.fromkeys(names, str(folder))
        self.env["PATH"] = str(Path(find("node")).resolve().parent)
        self.env["npm_config_update_notifier"] = "false"
        for name in ["SYSTEMROOT", "COMSPEC", "PATHEXT"] if IS_WINDOWS else []:
            self.env[name] = os.environ[name]

    def run(self, *words: str | Path, stdin: str = "", code: int = 0) -> str:
        """Runs a command, requires an exit code, and returns its output and then its errors."""
        done = subprocess.run(
            words,
            input=stdin,
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_S,
            check=False,
        )
        assert done.returncode == code, done
        return done.stdout + done.stderr


def install_wheel(home: Home, packages: Path) -> list[str]:
    """Returns the command that starts the installed program."""
    [wheel] = packages.glob("driftgate-*.whl")
    venv = home.folder / "venv"
    scripts = venv / ("Scripts" if IS_WINDOWS else "bin")
    home.run(sys.executable, "-m", "venv", "--without-pip", venv)
    home.run(sys.executable, "-m", "pip", "--python", venv, "install", "--no-index", wheel)
    assert not list(venv.glob("**/site-packages/driftgate")), "that name is the client's"
    return [str(scripts / "driftgate")]


def install_npm(home: Home, packages: Path) -> list[str]:
    """Returns the command that starts the installed launcher."""
    prefix = home.folder / "npm"
    tarballs = packages.glob("driftgate-*.tgz")
    home.run(find("npm"), "install", "--global", "--offline", "--prefix", prefix, *tarballs)
    if IS_WINDOWS:
        # To end npm's batch file would leave the daemon running.
        return [find("node"), str(prefix / "node_modules/driftgate/driftgate.js")]
    return [str(prefix / "bin/driftgate")]


def try_hook(home: Home, driftgate: list[str]) -> None:
    """The hook that `setup` writes starts the program itself, and refuses a halted session."""
    assert "warning" not in home.run(*driftgate, "setup", "claude-code", "--write")
    settings = json.loads((home.folder / ".claude/settings.json").read_text(encoding="utf-8"))
    hook = shlex.split(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"])
    with open(hook[0], "rb") as program:
        assert program.read(2) != b"#!", f"{hook[0]} is a script"
    assert home.run(*hook, stdin=json.dumps(CALL)) == ""
    home.run(*driftgate, "halt", "trial", "--reason", "A trial.")
    second = json.dumps({**CALL, "tool_use_id": "2"})
    for command in [hook, [*driftgate, "hook", "claude-code"]]:
        assert json.loads(home.run(*command, stdin=second))["continue"] is False


def try_daemon(home: Home, driftgate: list[str]) -> None:
    """The daemon shows its own user the hook's session, and stops cleanly on a signal."""
    command = [*driftgate, "serve", "--http", "0", "--grpc", "0"]
    with subprocess.Popen(
        command, env=home.env, stderr=subprocess.PIPE, encoding="utf-8"
    ) as daemon:
        try:
            assert daemon.stderr
            urls = (re.search(r"listening on (http://\S+)", line) for line in daemon.stderr)
            url = next(found[1] for found in urls if found)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{url}/api/v1/sessions", timeout=TIMEOUT_S) as reply:
                assert b'"trial"' in reply.read()
        finally:
            daemon.send_signal(signal.SIGTERM)
        daemon.wait(TIMEOUT_S)
    # On Windows that signal ends a process at once.
    assert IS_WINDOWS or daemon.returncode == 0, daemon.returncode


def try_package(kind: str, packages: Path, folder: Path) -> None:
    """Installs one kind of package in a new folder, and runs `demo`, a hook and the daemon."""
    home = Home(folder)
    driftgate = {"wheel": install_wheel, "npm": install_npm}[kind](home, packages)
    assert "read_edit_ratio" in home.run(*driftgate, "demo")
    home.run(*driftgate, "no-such-command", code=2)
    try_hook(home, driftgate)
    try_daemon(home, driftgate)
    print(f"{kind}: installed, and ran demo, a hook and serve")


def main() -> None:
    packages = Path(sys.argv[1]).resolve()
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as top,
        ThreadPoolExecutor() as pool,
    ):
        # The space in each home's name tries the hooks' quoting.
        trials = [
            pool.submit(try_package, kind, packages, Path(top, f"{kind} home"))
            for kind in ["wheel", "npm"]
        ]
        for trial in trials:
            trial.result()


if __name__ == "__main__":
    main()
