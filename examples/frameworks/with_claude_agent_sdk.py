"""An agent of the Claude Agent SDK under the gate. It needs ANTHROPIC_API_KEY."""

import asyncio

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage

from driftgate.claude_agent_sdk import gate_hooks


async def main() -> None:
    options = ClaudeAgentOptions(allowed_tools=["Read", "Grep"], hooks=gate_hooks())
    async with ClaudeSDKClient(options) as client:
        await client.query("What does this project do?")
        async for message in client.receive_response():
            if isinstance(message, ResultMessage):
                print(message.result)


asyncio.run(main())
