"""The gate for Pydantic AI: `Agent(…, capabilities=[GateCapability()])`."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from driftgate.client import Gate, Run


@dataclass
class GateCapability(AbstractCapability[Any]):
    """On a halt, the run raises `Halted`. A conversation is one session."""

    gate: Gate = field(default_factory=Gate)
    _run: Run | None = field(default=None, init=False, repr=False)

    async def for_run(self, ctx: RunContext[Any]) -> "GateCapability":
        return replace(self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        *earlier, request = request_context.messages

        def ask() -> str | None:
            run = self._run_of(ctx)
            for part in request.parts:
                if isinstance(part, ToolReturnPart):
                    has_failed = part.outcome in ("failed", "retried")
                    run.tool_result(part.tool_call_id, part.content, error=has_failed)
                elif isinstance(part, RetryPromptPart) and part.tool_name:
                    run.tool_result(part.tool_call_id, part.content, error=True)
            return run.before_model()

        warning = await asyncio.to_thread(ask)
        if warning and isinstance(request, ModelRequest):
            warned = replace(request, parts=[*request.parts, UserPromptPart(warning)])
            return replace(request_context, messages=[*earlier, warned])
        return request_context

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
            outputs = {tool.name for tool in request_context.model_request_parameters.output_tools}
            for call in response.tool_calls:
                if call.tool_name not in outputs:
                    run.tool_call(call.tool_call_id, call.tool_name, call.args or {})

        await asyncio.to_thread(ask)
        return response

    def _run_of(self, ctx: RunContext[Any]) -> Run:
        if self._run is None:
            self._run = self.gate.run(ctx.conversation_id)
            if ctx.prompt is not None:
                self._run.prompt()
        return self._run
