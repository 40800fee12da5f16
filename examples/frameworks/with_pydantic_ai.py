"""A Pydantic AI agent under the gate. It needs ANTHROPIC_API_KEY."""

from pydantic_ai import Agent

from driftgate import Halted
from driftgate.pydantic_ai import GateCapability


def lookup(order: str) -> str:
    """Says where an order is."""
    return f"Order {order} has shipped."


agent = Agent("anthropic:claude-sonnet-4-6", tools=[lookup], capabilities=[GateCapability()])
try:
    print(agent.run_sync("Where is order 7?").output)
except Halted as halt:
    print(halt)
