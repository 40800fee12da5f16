"""The gate for OpenAI Agents: `Runner.run(agent, task, hooks=GateHooks())`."""

import asyncio
import weakref
from itertools import takewhile
from typing import Any

from agents import Agent, AgentsException, ModelResponse, RunContextWrapper, RunHooks
from agents.items import TResponseInputItem

from driftgate.client import Gate, Halted, Run

# What the SDK tells the model of a tool that raised, unless the tool has its own error function.
FAILURES = ("An error occurred while running the tool", "An error occurred while parsing tool")


class RunHalted(Halted, AgentsException):
    """The SDK lets only its own exceptions through unchanged."""


class GateHooks(RunHooks[Any]):
    """On a halt, the run raises `Halted`. Give `session_id` to join several runs in one session."""

    def __init__(self, gate: Gate | None = None, *, session_id: str | None = None) -> None:
        self.gate = gate or Gate()
        self.session_id = session_id
        self._runs: dict[int, Run] = {}

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        def ask() -> str | None:
            run = self._run_of(context)
            items: list[dict[str, Any]] = [dict(item) for item in input_items]
            outputs = takewhile(lambda it: str(it.get("type")).endswith("_output"), reversed(items))
            for item in reversed(list(outputs)):
                output = item.get("output")
                has_failed = item.get("status") == "failed" or str(output).startswith(FAILURES)
                run.tool_result(item.get("call_id", ""), output, error=has_failed)
            return run.before_model()

        try:
            warning = await asyncio.to_thread(ask)
        except Halted as halt:
            raise RunHalted(str(halt)) from None
        if warning:
            input_items.append({"role": "user", "content": warning})

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        def ask() -> None:
            run, usage = self._run_of(context), response.usage
            model = getattr(agent.model, "model", agent.model)
            run.model_call(
                response.response_id,
                model=model if isinstance(model, str) else None,
                input_tokens=usage.input_tokens or None,
                output_tokens=usage.output_tokens or None,
                cache_read_tokens=usage.input_tokens_details.cached_tokens,
                reasoning_tokens=usage.output_tokens_details.reasoning_tokens,
            )
            # Calls that the program has to run have a `call_id`. Hosted tools have run already.
            for item in (item.model_dump() for item in response.output):
                if item.get("call_id") and item["type"].endswith("_call"):
                    keys = ("arguments", "input", "action", "operation")
                    arguments: object = next((item[key] for key in keys if item.get(key)), {})
                    tool = item.get("name") or item["type"].removesuffix("_call")
                    run.tool_call(item["call_id"], tool, arguments)

        try:
            await asyncio.to_thread(ask)
        except Halted as halt:
            raise RunHalted(str(halt)) from None

    async def on_agent_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], output: object
    ) -> None:
        if not self.session_id:
            await asyncio.to_thread(lambda: self._run_of(context).end())

    def _run_of(self, context: RunContextWrapper[Any]) -> Run:
        # The hooks of one run get several contexts, which all share its usage.
        key = id(context.usage)
        if key not in self._runs:
            self._runs[key] = self.gate.run(self.session_id)
            weakref.finalize(context.usage, self._runs.pop, key)
            self._runs[key].prompt()
        return self._runs[key]
