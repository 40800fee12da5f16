"""The gate for Pydantic AI: `Agent(…, capabilities=[GateCapability()])`."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from driftgate.client import Gate, Run

FAILURES = ("failed", "retried")


@dataclass
class GateCapability(AbstractCapability[Any]):
    """On a halt, the run raises `Halted`. A conversation is one session."""

    gate: Gate = field(default_factory=Gate)
    _asked: set[str] = field(default_factory=set, init=False, repr=False)
    _run: Run | None = field(default=None, init=False, repr=False)

    async def for_run(self, ctx: RunContext[Any]) -> "GateCapability":
        return replace(self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        *earlier, request = request_context.messages

        def ask() -> str | None:
            run = self._run_of(ctx)
            answers = (it for it in reversed(earlier) if isinstance(it, ModelResponse))
            calls = {it.tool_call_id: it for it in next(answers, ModelResponse([])).tool_calls}
            # A tool's `ToolReturn` puts its content beside the result.
            attached = [it.content for it in request.parts if isinstance(it, UserPromptPart)]
            for part in request.parts:
                if not isinstance(part, ToolReturnPart | RetryPromptPart):
                    continue
                has_failed = isinstance(part, RetryPromptPart) or part.outcome in FAILURES
                if part.tool_call_id not in self._asked:
                    # A call that was not valid has failed without running.
                    if not (has_failed and part.tool_call_id in calls):
                        continue
                    self._ask(run, calls[part.tool_call_id])
                output = [part.content, *attached] if attached else part.content
                run.tool_result(part.tool_call_id, output, error=has_failed)
            return run.before_model()

        warning = await asyncio.to_thread(ask)
        if warning and isinstance(request, ModelRequest):
            warned = replace(request, parts=[*request.parts, UserPromptPart(warning)])
            return replace(request_context, messages=[*earlier, warned])
        return request_context

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        await asyncio.to_thread(lambda: self._ask(self._run_of(ctx), call))
        return args

    async def after_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        response: ModelResponse,
    ) -> ModelResponse:
        def ask() -> None:
            run, usage = self._run_of(ctx), response.usage
            run.model_call(
                response.provider_response_id,
                model=response.model_name,
                input_tokens=usage.input_tokens or None,
                output_tokens=usage.output_tokens or None,
                cache_read_tokens=usage.cache_read_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                reasoning_tokens=usage.details.get("reasoning_tokens"),
            )

        await asyncio.to_thread(ask)
        return response

    def _ask(self, run: Run, call: ToolCallPart) -> None:
        self._asked.add(call.tool_call_id)
        run.tool_call(call.tool_call_id, call.tool_name, call.args or {})

    def _run_of(self, ctx: RunContext[Any]) -> Run:
        if self._run is None:
            self._run = self.gate.run(ctx.conversation_id)
            if ctx.prompt is not None:
                self._run.prompt()
        return self._run
