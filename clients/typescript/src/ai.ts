// The gate for the Vercel AI SDK: `generateText(gated({ model, tools, … }))`, and likewise `streamText`.
import { type LanguageModel, type LanguageModelMiddleware, type StepResult, type ToolSet, gateway, wrapLanguageModel } from "ai";

import { Gate, Halted, type Run } from "./client.js";

type Answer = Pick<StepResult<ToolSet>, "content" | "usage"> & { modelId: string; responseId: string };
type Steps = { steps: StepResult<ToolSet>[] };
type Prepared = { model?: LanguageModel } | undefined;

/** The options of a call that the gate wraps. */
interface Wrapped {
  tools?: ToolSet;
  prepareStep?: (step: Steps & { model: LanguageModel }) => Prepared | PromiseLike<Prepared>;
  onLanguageModelCallEnd?: (answer: Answer) => unknown;
  onEnd?: (end: Steps) => unknown;
}

let usualGate: Gate | undefined;

/**
 * Puts one call under the gate, which then fails with `Halted` on a halt. Give `sessionId` to join several calls in one session.
 * Tool approvals are left as they are.
 */
export function gated<const Options extends object>(options: Options, settings: { gate?: Gate; sessionId?: string } = {}): Options {
  const own: Wrapped & { onFinish?: Wrapped["onEnd"]; experimental_onLanguageModelCallEnd?: Wrapped["onLanguageModelCallEnd"] } = options;
  const gate = settings.gate ?? (usualGate ??= new Gate());
  let run: Run | undefined;

  const middleware: LanguageModelMiddleware = {
    // The run begins here, as its trace is current only while the model is called.
    async transformParams({ params }) {
      if (!run) await (run = gate.run(settings.sessionId)).prompt();
      const text = run.beforeModel();
      return text ? { ...params, prompt: [...params.prompt, { role: "user", content: [{ type: "text", text }] }] } : params;
    },
  };

  const wrapped: Wrapped = {
    tools: own.tools && guarded(own.tools, () => run?.throwIfHalted()),
    async prepareStep(step) {
      if (run) await reportResults(run, step);
      const prepared = await own.prepareStep?.(step);
      const model = prepared?.model ?? step.model;
      const resolved = typeof model === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model) : model;
      return { ...prepared, model: wrapLanguageModel({ model: resolved, middleware }) };
    },
    async onLanguageModelCallEnd(answer) {
      if (run) await report(run, answer);
      await (own.onLanguageModelCallEnd ?? own.experimental_onLanguageModelCallEnd)?.(answer);
    },
    async onEnd(end) {
      if (run) await reportResults(run, end);
      if (!settings.sessionId) await run?.end();
      await (own.onEnd ?? own.onFinish)?.(end);
    },
  };
  return { ...options, ...wrapped };
}

/** Reports a response and its calls. The SDK ignores what a callback throws, so a halt stays in the run. */
async function report(run: Run, { content, usage, modelId, responseId }: Answer): Promise<void> {
  await run.modelCall({
    callId: responseId,
    model: modelId,
    inputTokens: usage.inputTokens,
    outputTokens: usage.outputTokens,
    cacheReadTokens: usage.inputTokenDetails.cacheReadTokens,
    cacheWriteTokens: usage.inputTokenDetails.cacheWriteTokens,
    reasoningTokens: usage.outputTokenDetails.reasoningTokens,
  });
  for (const part of content) {
    if (part.type === "tool-call") await run.toolCall(part.toolCallId, part.toolName, part.input).catch(() => {});
  }
}

/** Reports how the last step's calls ended. */
async function reportResults(run: Run, { steps }: Steps): Promise<void> {
  for (const part of steps.at(-1)?.content ?? []) {
    if (part.type === "tool-result") await run.toolResult(part.toolCallId, part.output);
    if (part.type === "tool-error" && !(part.error instanceof Halted)) await run.toolResult(part.toolCallId, part.error, { error: true });
  }
}

/** The same tools, each of which calls `check` before it runs. */
function guarded(tools: ToolSet, check: () => void): ToolSet {
  const guard = (tool: ToolSet[string]): ToolSet[string] => {
    const execute = tool.execute?.bind(tool);
    if (!execute) return tool;
    return { ...tool, execute: (input: never, context: never) => (check(), execute(input, context)) } as ToolSet[string];
  };
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, guard(tool)]));
}
