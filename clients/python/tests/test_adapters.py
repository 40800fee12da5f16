import socket

import agents
import pydantic_ai
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from openinference.instrumentation.langchain import LangChainInstrumentor
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import scripted
from driftgate import Gate, Halted
from scripted import Script

ADAPTERS = ["plain", "langchain", "langchain_async", "openai_agents", "pydantic", "claude_sdk"]
TASK = ["a", "lost", "b"]


@pytest.fixture(params=ADAPTERS)
def agent(request):
    return getattr(scripted, request.param)


def test_a_loop_is_warned_of_and_ended(agent, daemon):
    script = Script(["lost"] * 20)
    assert agent(script, daemon.gate()).startswith("Halted by driftgate. The same call, lookup")
    assert len(script.ran) == 5
    assert [seen.count("Warning from driftgate") for seen in script.seen[:5]] == [0, 0, 0, 0, 1]
    assert [it["action"] for it in daemon.json("decisions")] == ["warn", "halt"]


def test_an_ordinary_task_is_untouched_and_counted(agent, daemon):
    script = Script(TASK)
    assert agent(script, daemon.gate(project="shop")) == "Done."
    assert script.ran == TASK and "driftgate" not in "".join(script.seen)
    [session] = daemon.json("sessions")
    assert session["project"] == "shop"
    assert (session["metrics"]["tool_calls"], session["metrics"]["tool_errors"]) == (3, 1)


def test_a_stopped_daemon_stops_the_agent_only_if_the_config_says_so(agent, daemon, caplog):
    daemon.stop()
    script = Script(TASK)
    assert (agent(script, daemon.gate()), script.ran) == ("Done.", TASK)
    assert caplog.text.count("gives no decision") == 1

    config = daemon.home / ".config/driftgate/driftgate.toml"
    config.parent.mkdir(parents=True)
    config.write_text("[gate]\nfail = 'closed'\n")
    script = Script(TASK)
    assert "gate.fail is closed" in agent(script, daemon.gate()) and script.ran == []


@pytest.mark.parametrize("name", ["langchain", "langchain_async", "openai_agents", "pydantic"])
def test_a_run_counts_once_beside_its_telemetry(name, daemon):
    provider = TracerProvider(resource=Resource({"service.name": "shop-bot"}))
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{daemon.url}/v1/traces")))
    instrumentors = [LangChainInstrumentor(), OpenAIAgentsInstrumentor()]
    for instrumentor in instrumentors:
        instrumentor.instrument(tracer_provider=provider)
    pydantic_ai.Agent.instrument_all(pydantic_ai.InstrumentationSettings(tracer_provider=provider))
    try:
        assert getattr(scripted, name)(Script(TASK), daemon.gate()) == "Done."
    finally:
        pydantic_ai.Agent.instrument_all(False)
        for instrumentor in instrumentors:
            instrumentor.uninstrument()
        agents.set_trace_processors([])
    [session] = daemon.json("sessions")
    assert (session["agent"], sorted(session["sources"])) == ("shop-bot", ["gate", "otlp"])
    counted = ["tool_calls", "tool_errors", "model_calls", "input_tokens", "output_tokens"]
    assert [session["metrics"][name] for name in counted] == [3, 1, 4, 1000, 40]


def test_a_halted_thread_is_left_whole_and_goes_on_with_a_new_prompt(daemon):
    script = Script(["lost"] * 6 + ["a"])
    agent = scripted.langchain_agent(script, daemon.gate(), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "t-1"}}
    state = agent.invoke({"messages": "Go."}, thread)
    assert state["driftgate_halt"] and state["messages"][-2].tool_call_id == "call_5"
    state = agent.invoke({"messages": "Try order a."}, thread)
    assert (state["driftgate_halt"], script.ran[-1]) == (None, "a")
    assert [session["id"] for session in daemon.json("sessions")] == ["t-1"]


def test_a_halt_holds_when_the_daemon_goes_away(daemon):
    run = daemon.gate().run()
    with pytest.raises(Halted):
        for number in range(9):
            run.tool_call(str(number), "lookup", {"odd": {float("nan"), b"\xff", "\ud800"}})
            run.tool_result(str(number), "x" * 10**7, error=True)
    daemon.stop()
    with pytest.raises(Halted, match="The same call"):
        run.tool_call("next", "lookup", {})


def test_a_daemon_that_hangs_is_asked_once_and_then_left_alone():
    with socket.create_server(("127.0.0.1", 0)) as server:
        gate = Gate(url=f"http://127.0.0.1:{server.getsockname()[1]}", timeout=0.1)
        assert scripted.plain(Script(TASK), gate) == "Done."
        server.setblocking(False)
        server.accept()[0].close()
        with pytest.raises(BlockingIOError):
            server.accept()
