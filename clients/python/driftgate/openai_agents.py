"""The gate for OpenAI Agents: `Runner.run(agent, task, hooks=GateHooks())`."""

import asyncio
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, TypeVar

from agents import Agent, AgentsException, ModelResponse, RunContextWrapper, RunHooks, Tool
from agents.items import TResponseInputItem
from agents.models import get_default_model
from agents.tool_context import ToolContext

from driftgate.client import Gate, Halted, Run

T = TypeVar("T")
# What the SDK tells the model of a tool that raised, unless the tool has its own error function.
FAILURES = ("An error occurred while running the tool", "An error occurred while parsing tool")
# How many calls are remembered, so that a run that waited for approval finds its session again.
MAX_WAITING = 10_000


class RunHalted(Halted, AgentsException):
    """The SDK lets only its own exceptions through unchanged."""


@dataclass
class _Session:
    run: Run
    asked: set[str] = field(default_factory=set)
    # Only a tool's context shows a model that `RunConfig` sets, so a response waits for that.
    unreported: tuple[Agent[Any], ModelResponse] | None = None
    configured_model: object = None

    def report_response(self) -> None:
        unreported, self.unreported = self.unreported, None
        if unreported is None:
            return
        agent, response = unreported
        chosen = self.configured_model or agent.model or get_default_model()
        model, usage = getattr(chosen, "model", chosen), response.usage
        self.run.model_call(
            response.response_id,
            model=model if isinstance(model, str) else None,
            input_tokens=usage.input_tokens or None,
            output_tokens=usage.output_tokens or None,
            cache_read_tokens=usage.input_tokens_details.cached_tokens,
            reasoning_tokens=usage.output_tokens_details.reasoning_tokens,
        )

    def ask(self, call_id: str, tool: str, arguments: object) -> None:
        self.report_response()
        self.asked.add(call_id)
        self.run.tool_call(call_id, tool, arguments)


# By call id. It is shared, as a run may be resumed with new hooks.
_waiting: dict[str, _Session] = {}


class GateHooks(RunHooks[Any]):
    """On a halt, the run raises `Halted`. Give `session_id` to join several runs in one session."""

    def __init__(self, gate: Gate | None = None, *, session_id: str | None = None) -> None:
        self.gate = gate or Gate()
        self.session_id = session_id
        self._sessions: dict[int, _Session] = {}

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        items: list[dict[str, Any]] = [dict(item) for item in reversed(input_items)]
        outputs = list(takewhile(lambda it: str(it.get("type")).endswith("_output"), items))[::-1]

        def ask() -> str | None:
            session = self._session(context, outputs[0].get("call_id", "") if outputs else None)
            session.report_response()
            for item in outputs:
                call_id, output = item.get("call_id", ""), item.get("output")
                _waiting.pop(call_id, None)
                if call_id in session.asked:
                    has_failed = item.get("status") == "failed" or str(output).startswith(FAILURES)
                    session.run.tool_result(call_id, output, error=has_failed)
            return session.run.before_model()

        if warning := await _in_thread(ask):
            input_items.append({"role": "user", "content": warning})

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        def ask() -> None:
            session = self._session(context, None)
            session.unreported = agent, response
            # Calls that the program has to run have a `call_id`. Hosted tools have run already.
            for item in (it.model_dump() for it in response.output if getattr(it, "call_id", None)):
                _waiting[item["call_id"]] = session
                # The hook before a shell's or a computer's call is not told its arguments.
                if arguments := item.get("action") or item.get("operation"):
                    session.ask(item["call_id"], item["type"].removesuffix("_call"), arguments)
            for call_id in list(_waiting)[:-MAX_WAITING]:
                _waiting.pop(call_id, None)

        await _in_thread(ask)

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool
    ) -> None:
        def ask(call: ToolContext[Any]) -> None:
            session = self._session(call, call.tool_call_id)
            session.configured_model = call.run_config and call.run_config.model
            session.ask(call.tool_call_id, call.tool_name, call.tool_arguments)

        if isinstance(context, ToolContext):
            await _in_thread(lambda: ask(context))

    async def on_agent_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], output: object
    ) -> None:
        def end() -> None:
            session = self._session(context, "")
            session.report_response()
            if not self.session_id:
                session.run.end()

        await _in_thread(end)

    def _session(self, context: RunContextWrapper[Any], resumed_call: str | None) -> _Session:
        """The session of a run. A run that begins with a call is a resumed one, and no prompt."""
        # The hooks of one run get several contexts, which all share its usage.
        key = id(context.usage)
        if key not in self._sessions:
            session = _waiting.get(resumed_call or "")
            if session is None or self.session_id not in (None, session.run.session_id):
                session = _Session(self.gate.run(self.session_id))
            self._sessions[key] = session
            weakref.finalize(context.usage, self._sessions.pop, key, None)
            if resumed_call is None:
                session.run.prompt()
        return self._sessions[key]


async def _in_thread(ask: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(ask)
    except Halted as halt:
        raise RunHalted(str(halt)) from None
