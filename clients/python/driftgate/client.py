"""A client of the gate API, for an agent of any kind."""

import http.client
import json
import logging
import os
import re
import time
import uuid
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

from driftgate import _environment

LOG = logging.getLogger("driftgate")
# How much of each end of a long output is sent.
END_CHARACTERS = 32_000
# How long a daemon that did not answer in time is left alone, so that it slows the agent little.
PAUSE_S = 10.0


class Halted(Exception):
    """The gate has halted the run. The message says why."""


class Gate:
    """Where the daemon is, and what runs are filed under. One gate serves any number of runs."""

    def __init__(
        self,
        agent: str | None = None,
        *,
        project: str | None = None,
        labels: Mapping[str, str] | None = None,
        url: str | None = None,
        token: str | None = None,
        fail: Literal["open", "closed"] | None = None,
        timeout: float = 3.0,
    ) -> None:
        if fail not in (None, "open", "closed"):
            raise ValueError(f'fail is "open" or "closed", and not {fail!r}')
        named = url or os.environ.get("DRIFTGATE_URL") or os.environ.get("DRIFTGATE_SERVER")
        self._url = urlsplit(named or "http://127.0.0.1:4318")
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("the daemon's address must begin with http:// or https://")
        self.agent = agent
        self.project = project
        self.labels = dict(labels or {})
        self.fails_closed = fail == "closed" if fail else _environment.fails_closed()
        self._token = (token or os.environ.get("DRIFTGATE_TOKEN", "")).strip()
        self._timeout = timeout
        self._paused_until = 0.0
        self._is_away = False

    def run(self, session_id: str | None = None, *, agent: str | None = None) -> "Run":
        """One session. Its id and agent default to those of the current OpenTelemetry trace."""
        return Run(
            self,
            agent or self.agent or _environment.service_name() or "custom",
            session_id or _environment.traced_session() or str(uuid.uuid4()),
        )

    def ask(self, request: Mapping[str, Any]) -> dict[str, Any] | None:
        """Posts one request. Returns None if the daemon gives no decision."""
        if time.monotonic() < self._paused_until:
            return None
        try:
            reply = self._post({"project": self.project, "labels": self.labels, **request})
        except (OSError, ValueError, http.client.HTTPException) as error:
            if isinstance(error, TimeoutError) and not self.fails_closed:
                self._paused_until = time.monotonic() + PAUSE_S
            if not self._is_away:
                LOG.warning("driftgate at %s gives no decision: %s", self._url.hostname, error)
            self._is_away = True
            return None
        self._is_away = False
        return reply

    def _post(self, request: Mapping[str, Any]) -> dict[str, Any]:
        url = self._url
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        connection = kind(url.hostname or "", url.port, timeout=self._timeout)
        # A load balancer keeps a run on one daemon by this header.
        session = re.sub(r"[^!-~]", "_", str(request.get("session_id", "")))[:200]
        headers = {"Content-Type": "application/json", "Driftgate-Session": session}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        try:
            path = f"{url.path.rstrip('/')}/api/v1/gate"
            connection.request("POST", path, json.dumps(request), headers)
            response = connection.getresponse()
            body = response.read()
        finally:
            connection.close()
        reply = json.loads(body) if response.status == 200 else None
        if not isinstance(reply, dict) or "decision" not in reply:
            raise ValueError(f"HTTP {response.status}: {body[:200].decode(errors='replace')}")
        return reply


class Run:
    """One session of an agent. Report each step to it; `tool_call` and `before_model` may raise."""

    def __init__(self, gate: Gate, agent: str, session_id: str) -> None:
        self.gate = gate
        self.agent = agent
        self.session_id = session_id
        self.subagent_id: str | None = None
        self.halt: str | None = None
        self.warnings: list[str] = []

    def prompt(self) -> None:
        """A person, or your program, has given the agent a task."""
        self.tell("prompt")

    def before_model(self) -> str | None:
        """Returns a warning to put before the model, if there is one. Raises `Halted`."""
        if self.halt:
            raise Halted(self.halt)
        warnings, self.warnings = self.warnings, []
        return " ".join(warnings) or None

    def model_call(
        self,
        call_id: str | None = None,
        *,
        model: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """The model has answered. `input_tokens` is all its input, cached or not."""
        cached = (cache_read_tokens or 0) + (cache_write_tokens or 0)
        self.tell(
            "model_call",
            call_id=call_id or str(uuid.uuid4()),
            model=model,
            input_tokens=None if input_tokens is None else max(input_tokens - cached, 0),
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
            reasoning_tokens=reasoning_tokens,
            cost_usd=cost_usd,
        )

    def tool_call(self, call_id: str, tool: str, arguments: object, **more: object) -> None:
        """Asks before a tool runs. Raises `Halted` if it must not."""
        self.tell("tool_call", call_id=call_id, tool=tool, arguments=_text(arguments), **more)
        if self.halt:
            raise Halted(self.halt)

    def tool_result(
        self, call_id: str, output: object, *, error: bool = False, **more: object
    ) -> None:
        """A tool has ended. The daemon keeps a digest of the output, and none of its text."""
        text = _text(output)
        if len(text) > 2 * END_CHARACTERS:
            text = f"{text[:END_CHARACTERS]}\n{len(text)}\n{text[-END_CHARACTERS:]}"
        self.tell("tool_result", call_id=call_id, output=text, error=error, **more)

    def end(self) -> None:
        """The session is over, and can be judged at once."""
        self.tell("session_end")

    def tell(self, kind: str, **fields: object) -> None:
        """Sends any event of the gate API, and keeps the reply in `halt` or `warnings`."""
        fields = {"type": kind, "subagent_id": self.subagent_id, **fields}
        event = {key: value for key, value in fields.items() if value is not None}
        reply = self.gate.ask({"session_id": self.session_id, "agent": self.agent, "event": event})
        if reply is None:
            if self.gate.fails_closed and not self.halt:
                self.halt = "Halted by driftgate. It gave no decision, and gate.fail is closed."
            return
        messages = [reason["message"] for reason in reply.get("reasons", [])]
        is_halted = reply["decision"] == "halt"
        self.halt = " ".join(messages) if is_halted else None
        if reply["decision"] == "warn":
            self.warnings += messages


def _text(value: object) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, default=str)
    except (TypeError, ValueError):
        return repr(value)
