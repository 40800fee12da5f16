"""The gate for LangChain and LangGraph: `create_agent(…, middleware=[GateMiddleware()])`."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from itertools import takewhile
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command

from driftgate.client import Gate, Halted, Run

Update = dict[str, Any]
Answer = ToolMessage | Command[Any]


class GateState(AgentState[Any]):
    """The graph's state holds all that is known of a run, so it can go on in another process."""

    driftgate_halt: NotRequired[Annotated[str | None, OmitFromInput]]
    driftgate_session: NotRequired[Annotated[str, PrivateStateAttr]]
    driftgate_warnings: NotRequired[Annotated[list[str], PrivateStateAttr]]


class GateMiddleware(AgentMiddleware[Any, Any, Any]):
    """On a halt the run ends. The reason is its last message, and its state's `driftgate_halt`."""

    state_schema = GateState

    def __init__(self, gate: Gate | None = None) -> None:
        super().__init__()
        self.gate = gate or Gate()

    def before_agent(self, state: GateState, runtime: Runtime[Any]) -> Update:
        run = self.gate.run(_conversation())
        # One agent that starts another is no person, and must not lift a halt.
        if not _subagent():
            run.prompt()
        return {"driftgate_session": run.session_id, **_kept(run)}

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: GateState, runtime: Runtime[Any]) -> Update:
        run = self._resume(state)
        since = takewhile(lambda it: not isinstance(it, AIMessage), reversed(state["messages"]))
        for result in reversed([it for it in since if isinstance(it, ToolMessage)]):
            run.tool_result(result.tool_call_id, result.content, error=result.status == "error")
        try:
            warning = run.before_model()
        except Halted as halt:
            return {**_kept(run), "messages": [AIMessage(str(halt))], "jump_to": "end"}
        return {**_kept(run), "messages": [HumanMessage(warning)] if warning else []}

    @hook_config(can_jump_to=["end"])
    def after_model(self, state: GateState, runtime: Runtime[Any]) -> Update:
        run = self._resume(state)
        messages = state["messages"]
        at = max(at for at, it in enumerate(messages) if isinstance(it, AIMessage))
        answer = messages[at]
        assert isinstance(answer, AIMessage)
        _report(run, answer)
        # A structured output, or a call that a person rejected, has its answer already.
        answered = {it.tool_call_id for it in messages[at:] if isinstance(it, ToolMessage)}
        calls = [call for call in answer.tool_calls if call["id"] not in answered]
        try:
            for call in calls:
                run.tool_call(call["id"] or "", call["name"], call["args"])
        except Halted as halt:
            # A provider refuses a history in which a call has no answer.
            refusals = [
                ToolMessage(str(halt), tool_call_id=it["id"], status="error") for it in calls
            ]
            return {**_kept(run), "messages": [*refusals, AIMessage(str(halt))], "jump_to": "end"}
        return _kept(run) if calls else {}

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Answer]
    ) -> Answer:
        return self._refusal(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Answer]]
    ) -> Answer:
        return await asyncio.to_thread(self._refusal, request) or await handler(request)

    def after_agent(self, state: GateState, runtime: Runtime[Any]) -> None:
        if not _conversation() and not _subagent():
            self._resume(state).end()

    async def abefore_agent(self, state: GateState, runtime: Runtime[Any]) -> Update:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: GateState, runtime: Runtime[Any]) -> Update:
        return await asyncio.to_thread(self.before_model, state, runtime)

    @hook_config(can_jump_to=["end"])
    async def aafter_model(self, state: GateState, runtime: Runtime[Any]) -> Update:
        return await asyncio.to_thread(self.after_model, state, runtime)

    async def aafter_agent(self, state: GateState, runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        """Asks again, as the session may have been halted while the call waited for approval."""
        call = request.tool_call
        try:
            self._resume(request.state).tool_call(call["id"] or "", call["name"], call["args"])
        except Halted as halt:
            return ToolMessage(str(halt), tool_call_id=call["id"], status="error")
        return None

    def _resume(self, state: GateState) -> Run:
        run = self.gate.run(state.get("driftgate_session") or _conversation())
        run.subagent_id = _subagent()
        run.halt = state.get("driftgate_halt")
        run.warnings = list(state.get("driftgate_warnings", []))
        return run


def _kept(run: Run) -> Update:
    return {"driftgate_halt": run.halt, "driftgate_warnings": run.warnings}


def _subagent() -> str | None:
    """An id for this start of the agent, if it runs inside another graph or a tool."""
    parents = get_config()["configurable"].get("checkpoint_ns", "").rpartition("|")[0]
    return hashlib.sha256(parents.encode()).hexdigest()[:16] if parents else None


def _conversation() -> str | None:
    """The id that instrumentors take as the session's."""
    config = get_config()
    known = {**config.get("configurable", {}), **config.get("metadata", {})}
    named = known.get("session_id") or known.get("conversation_id") or known.get("thread_id")
    return str(named) if named else None


def _report(run: Run, answer: AIMessage) -> None:
    usage: dict[str, Any] = dict(answer.usage_metadata or {})
    cache = usage.get("input_token_details", {})
    about = answer.response_metadata
    run.model_call(
        about.get("id") or answer.id,
        model=about.get("model_name") or about.get("model"),
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cache_read_tokens=cache.get("cache_read"),
        cache_write_tokens=cache.get("cache_creation"),
        reasoning_tokens=usage.get("output_token_details", {}).get("reasoning"),
    )
