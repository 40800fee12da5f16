// An agent of the Vercel AI SDK under the gate. It needs AI_GATEWAY_API_KEY.
import { generateText, isStepCount, tool } from "ai";
import { Halted } from "driftgate-client";
import { gated } from "driftgate-client/ai";
import { z } from "zod";

const lookup = tool({
  description: "Says where an order is.",
  inputSchema: z.object({ order: z.string() }),
  execute: async ({ order }) => `Order ${order} has shipped.`,
});

try {
  const call = { model: "anthropic/claude-sonnet-4.6", tools: { lookup }, stopWhen: isStepCount(20), prompt: "Where is order 7?" };
  console.log((await generateText(gated(call))).text);
} catch (error) {
  if (!(error instanceof Halted)) throw error;
  console.log(error.message);
}
