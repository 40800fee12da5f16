"""An agent of OpenAI Agents under the gate. It needs OPENAI_API_KEY."""

from agents import Agent, Runner, function_tool

from driftgate import Halted
from driftgate.openai_agents import GateHooks


@function_tool
def lookup(order: str) -> str:
    """Says where an order is."""
    return f"Order {order} has shipped."


agent = Agent("shop", tools=[lookup])
try:
    print(Runner.run_sync(agent, "Where is order 7?", hooks=GateHooks()).final_output)
except Halted as halt:
    print(halt)
