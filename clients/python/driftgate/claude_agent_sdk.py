"""The gate for the Claude Agent SDK: `ClaudeAgentOptions(hooks=gate_hooks())`."""

import asyncio
from collections.abc import Mapping
from typing import Any

from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from driftgate.client import Gate, Halted, Run

EVENTS: list[HookEvent] = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"]


def gate_hooks(
    gate: Gate | None = None, *, own: Mapping[HookEvent, list[HookMatcher]] | None = None
) -> dict[HookEvent, list[HookMatcher]]:
    """The gate's hooks, with your `own`. On a halt, the call is denied and the turn ends."""
    settings = gate or Gate()

    async def hook(event: HookInput, call_id: str | None, context: HookContext) -> HookJSONOutput:
        # The SDK runs Claude Code, whose session file and telemetry go by this name and id.
        run = settings.run(event["session_id"], agent="claude-code")
        reply: Any = await asyncio.to_thread(_answer, run, dict(event))
        output: HookJSONOutput = reply
        return output

    hooks = {event: list(matchers) for event, matchers in (own or {}).items()}
    for event in EVENTS:
        hooks.setdefault(event, []).append(HookMatcher(hooks=[hook]))
    return hooks


def _answer(run: Run, event: dict[str, Any]) -> dict[str, Any]:
    """The reply to one event. It never has `allow`, which would pass the user's permissions by."""
    name, call_id = event["hook_event_name"], event.get("tool_use_id", "")
    about = {"subagent_id": event.get("agent_id"), "interactive": False}
    try:
        if name == "PreToolUse":
            run.tool_call(call_id, event["tool_name"], event["tool_input"], **about)
        elif name == "PostToolUse":
            run.tool_result(call_id, event["tool_response"], error=False, **about)
        elif name == "PostToolUseFailure" and not event.get("is_interrupt"):
            run.tool_result(call_id, event["error"], error=True, **about)
        elif name == "UserPromptSubmit" and event.get("source", "user") in ("user", "sdk"):
            run.tell("prompt", **about)
        warning = run.before_model()
    except Halted as halt:
        reply: dict[str, Any] = {"continue_": False, "stopReason": str(halt)}
        if name == "PreToolUse":
            denial = {"permissionDecision": "deny", "permissionDecisionReason": str(halt)}
            reply["hookSpecificOutput"] = {"hookEventName": name, **denial}
        return reply
    if warning:
        return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": warning}}
    return {}
