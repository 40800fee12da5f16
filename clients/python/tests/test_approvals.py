"""Runs that stop for a person's approval, and agents inside a graph."""

import asyncio
from contextlib import suppress

import agents
import pydantic_ai
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

import scripted
from driftgate import Halted
from driftgate.openai_agents import GateHooks
from scripted import Script

THREAD = {"configurable": {"thread_id": "t-1"}}


def langchain(script, gate):
    asking = HumanInTheLoopMiddleware({"lookup": True})
    agent = scripted.langchain_agent(script, gate, asking, checkpointer=InMemorySaver())
    state = agent.invoke({"messages": "Go."}, THREAD)
    while "__interrupt__" in state:
        yield
        state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)


def openai_agents(script, gate):
    agent, task = scripted.openai_agent(script, needs_approval=True), "Go."
    while True:
        result = asyncio.run(agents.Runner.run(agent, task, hooks=GateHooks(gate), max_turns=50))
        if not result.interruptions:
            return
        yield
        task = result.to_state()
        task.approve(result.interruptions[0])


def pydantic(script, gate):
    agent = scripted.pydantic_agent(script, gate, requires_approval=True)
    result = asyncio.run(agent.run("Go."))
    while not isinstance(result.output, str):
        yield
        approvals = {call.tool_call_id: True for call in result.output.approvals}
        answers = pydantic_ai.DeferredToolResults(approvals=approvals)
        history = result.all_messages()
        result = asyncio.run(agent.run(message_history=history, deferred_tool_results=answers))


@pytest.fixture(params=[langchain, openai_agents, pydantic])
def waits(request):
    """Runs an agent, and yields each time that a call waits. The call is then approved."""
    return request.param


def test_a_loop_through_approvals_is_warned_of_and_ended(waits, daemon):
    script = Script(["lost"] * 15)
    with suppress(Halted):
        list(waits(script, daemon.gate()))
    assert len(script.ran) == 5 and "Warning from driftgate" in "".join(script.seen)
    assert len(daemon.json("sessions")) == 1


def test_an_approved_call_does_not_run_in_a_halted_session(waits, daemon):
    script = Script(["a", "b", "c"])
    with suppress(Halted):
        for number, _ in enumerate(waits(script, daemon.gate())):
            if number == 1:
                daemon.run("halt", daemon.json("sessions")[0]["id"])
    assert script.ran == ["a"]


def test_agents_in_one_graph_are_judged_apart_and_lift_no_halt(daemon):
    def run(scripts):
        graph = StateGraph(MessagesState)
        nodes = [
            (f"n{at}", scripted.langchain_agent(it, daemon.gate())) for at, it in enumerate(scripts)
        ]
        graph.add_sequence(nodes).add_edge(START, "n0")
        graph.compile(InMemorySaver()).invoke({"messages": "Go."}, THREAD)
        return [len(script.ran) for script in scripts]

    assert run([Script(["a"], name=str(at)) for at in range(12)]) == [1] * 12
    assert run([Script(["lost"] * 9, name="x"), Script(["b"], name="y")]) == [5, 0]
