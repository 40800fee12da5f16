"""An agent in each real framework, with a scripted model and one tool."""

import asyncio
import json
from dataclasses import dataclass, field

import agents
import claude_agent_sdk as claude
import pydantic_ai
from agents.usage import Usage
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, ToolException
from openai.types import responses
from pydantic_ai.models.function import FunctionModel

from driftgate import Halted
from driftgate.claude_agent_sdk import gate_hooks
from driftgate.langchain import GateMiddleware
from driftgate.openai_agents import GateHooks
from driftgate.pydantic_ai import GateCapability


@dataclass
class Script:
    """The model looks up these orders in turn and then answers. The order "lost" fails."""

    orders: list[str]
    name: str = "call"
    ran: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)

    def step(self, messages):
        """Returns the next call's id and arguments, or None."""
        self.seen.append(str(messages))
        number = len(self.seen) - 1
        if number < len(self.orders):
            return f"{self.name}_{number}", {"order": self.orders[number]}
        return None

    def tool(self, failure):
        def lookup(order: str) -> str:
            """Looks an order up."""
            self.ran.append(order)
            if order == "lost":
                raise failure("no such order")
            return f"{order} has shipped"

        return lookup

    @property
    def tokens(self):
        return {"input_tokens": 100 * len(self.seen), "output_tokens": 10}


def langchain_agent(script, gate, *middleware, **settings):
    class Model(BaseChatModel):
        _llm_type = property(lambda _: "scripted")

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, *_, **__):
            call = script.step(messages)
            message = AIMessage(
                "" if call else "Done.",
                tool_calls=[{"id": call[0], "name": "lookup", "args": call[1]}] if call else [],
                usage_metadata={**script.tokens, "total_tokens": sum(script.tokens.values())},
            )
            return ChatResult(generations=[ChatGeneration(message=message)])

    tool = StructuredTool.from_function(script.tool(ToolException), handle_tool_error=True)
    return create_agent(Model(), [tool], middleware=[*middleware, GateMiddleware(gate)], **settings)


def langchain(script, gate):
    return langchain_agent(script, gate).invoke({"messages": "Go."})["messages"][-1].content


def langchain_async(script, gate):
    state = asyncio.run(langchain_agent(script, gate).ainvoke({"messages": "Go."}))
    return state["messages"][-1].content


def openai_agent(script, **settings):
    class Model(agents.Model):
        async def get_response(self, system_instructions, input, *_, **__):
            call = script.step(input)
            if call:
                item = responses.ResponseFunctionToolCall(
                    type="function_call",
                    call_id=call[0],
                    name="lookup",
                    arguments=json.dumps(call[1]),
                )
            else:
                text = {"type": "output_text", "text": "Done.", "annotations": []}
                item = responses.ResponseOutputMessage(
                    id="m", type="message", role="assistant", status="completed", content=[text]
                )
            with agents.generation_span(model="scripted", usage=script.tokens):
                return agents.ModelResponse([item], Usage(requests=1, **script.tokens), None)

        def stream_response(self, *_, **__):
            raise NotImplementedError

    tool = agents.function_tool(script.tool(KeyError), **settings)
    return agents.Agent("shop", model=Model(), tools=[tool])


def openai_agents(script, gate):
    agent = openai_agent(script)
    try:
        run = agents.Runner.run(agent, "Go.", hooks=GateHooks(gate), max_turns=50)
        return asyncio.run(run).final_output
    except Halted as halt:
        return str(halt)


def pydantic_agent(script, gate, **settings):
    def model(messages, _):
        call = script.step(messages)
        part = pydantic_ai.TextPart("Done.")
        if call:
            part = pydantic_ai.ToolCallPart("lookup", call[1], call[0])
        return pydantic_ai.ModelResponse([part], usage=pydantic_ai.RequestUsage(**script.tokens))

    return pydantic_ai.Agent(
        FunctionModel(model),
        tools=[pydantic_ai.Tool(script.tool(pydantic_ai.ModelRetry), **settings)],
        output_type=[str, pydantic_ai.DeferredToolRequests],
        retries=50,
        capabilities=[GateCapability(gate)],
    )


def pydantic(script, gate):
    agent = pydantic_agent(script, gate)
    try:
        return asyncio.run(agent.run("Go.")).output
    except Halted as halt:
        return str(halt)


class ScriptedClaudeCode(claude.Transport):
    """Stands in for the program that the SDK starts, and calls the hooks as that does."""

    def __init__(self, script):
        self.script, self.written, self.context = script, asyncio.Queue(), []

    async def write(self, data):
        await self.written.put(json.loads(data))

    async def read_messages(self):
        start = await self.written.get()
        hooks = start["request"]["hooks"]
        done = {"subtype": "success", "request_id": start["request_id"], "response": {}}
        yield {"type": "control_response", "response": done}
        await self.written.get()
        result = "Done."
        for number, (name, fields) in enumerate(self.events()):
            request = {
                "subtype": "hook_callback",
                "callback_id": hooks[name][0]["hookCallbackIds"][0],
                "input": {"session_id": "s1", "hook_event_name": name, **fields},
            }
            yield {"type": "control_request", "request_id": str(number), "request": request}
            reply = (await self.written.get())["response"]["response"]
            own = reply.get("hookSpecificOutput", {})
            self.context.append(own.get("additionalContext"))
            assert own.get("permissionDecision") in (None, "deny")
            if reply.get("continue") is False:
                assert name != "PreToolUse" or own["permissionDecision"] == "deny"
                result = reply["stopReason"]
                break
        totals = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": 1, "is_error": False}
        yield {
            "type": "result",
            "subtype": "success",
            "session_id": "s1",
            "result": result,
            **totals,
        }

    def events(self):
        yield "UserPromptSubmit", {"prompt": "Go."}
        while call := self.script.step(self.context):
            about = {"tool_use_id": call[0], "tool_name": "lookup", "tool_input": call[1]}
            yield "PreToolUse", about
            try:
                output = self.script.tool(KeyError)(**call[1])
            except KeyError as error:
                yield "PostToolUseFailure", {**about, "error": str(error)}
            else:
                yield "PostToolUse", {**about, "tool_response": output}

    def is_ready(self):
        return True

    async def connect(self):
        pass

    close = end_input = connect


def claude_sdk(script, gate):
    async def run():
        options = claude.ClaudeAgentOptions(hooks=gate_hooks(gate))
        async with claude.ClaudeSDKClient(options, ScriptedClaudeCode(script)) as client:
            await client.query("Go.")
            return [message async for message in client.receive_response()][-1].result

    return asyncio.run(run())


def plain(script, gate):
    run, warnings = gate.run(), []
    run.prompt()
    try:
        while True:
            warnings.append(run.before_model())
            call = script.step(warnings)
            run.model_call(**script.tokens)
            if not call:
                return "Done."
            run.tool_call(call[0], "lookup", call[1])
            try:
                run.tool_result(call[0], script.tool(KeyError)(**call[1]))
            except KeyError as error:
                run.tool_result(call[0], error, error=True)
    except Halted as halt:
        return str(halt)
