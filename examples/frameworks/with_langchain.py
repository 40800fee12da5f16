"""A LangChain agent under the gate. It needs langchain-anthropic, and ANTHROPIC_API_KEY."""

from langchain.agents import create_agent

from driftgate.langchain import GateMiddleware


def lookup(order: str) -> str:
    """Says where an order is."""
    return f"Order {order} has shipped."


agent = create_agent("anthropic:claude-sonnet-4-6", [lookup], middleware=[GateMiddleware()])
state = agent.invoke({"messages": [{"role": "user", "content": "Where is order 7?"}]})
print(state["messages"][-1].text)
