// The gate for the Vercel AI SDK: `generateText(gated({ model, tools, … }))`, and likewise `streamText`.
import { type LanguageModel, type LanguageModelMiddleware, type StepResult, type ToolSet, gateway, isStepCount, wrapLanguageModel } from "ai";

import { Gate, Halted, type Run } from "./client.js";

type Answer = Pick<StepResult<ToolSet>, "content" | "usage"> & { modelId: string; responseId: string };
type Steps = { steps: StepResult<ToolSet>[] };
type Execute = (input: unknown, context: { toolCallId: string }) => unknown;
type Prepared = { model?: LanguageModel } | undefined;

/** The options of a call that the gate wraps. */
interface Wrapped {
  tools?: ToolSet;
  stopWhen?: unknown;
  prepareStep?: (step: Steps & { model: LanguageModel; stepNumber: number }) => Prepared | PromiseLike<Prepared>;
  onLanguageModelCallEnd?: (answer: Answer) => unknown;
  onEnd?: (end: Steps) => unknown;
}

let usualGate: Gate | undefined;

/**
 * Puts one call under the gate, which then fails with `Halted` on a halt. Give `sessionId` to join several calls in one session.
 * Tool approvals are left as they are. Calls that run at the same time each need a `gated` of their own.
 */
export function gated<const Options extends object>(options: Options, settings: { gate?: Gate; sessionId?: string } = {}): Options {
  const own: Wrapped & { onFinish?: Wrapped["onEnd"]; experimental_onLanguageModelCallEnd?: Wrapped["onLanguageModelCallEnd"] } = options;
  const gate = settings.gate ?? (usualGate ??= new Gate());
  const session = settings.sessionId;
  let run: Run | undefined;
  /** The run of the calls that a person has approved, which come before the first step. */
  let approved: Run | undefined;

  const middleware: LanguageModelMiddleware = {
    // The run begins here, as its trace is current only while the model is called.
    async transformParams({ params }) {
      if (!run) {
        run = approved ?? gate.run(session);
        approved = undefined;
        // A call that goes on from a tool's result is no prompt, and must not lift a halt.
        if (params.prompt.at(-1)?.role === "user") await run.prompt();
      }
      const text = run.beforeModel();
      return text ? { ...params, prompt: [...params.prompt, { role: "user", content: [{ type: "text", text }] }] } : params;
    },
  };

  const guard = (name: string, execute: Execute): Execute => (input, context) => {
    if (!run && session) return runApproved((approved ??= gate.run(session)), name, execute, input, context);
    run?.throwIfHalted();
    return execute(input, context);
  };

  const wrapped: Wrapped = {
    tools: own.tools && guarded(own.tools, guard),
    stopWhen: [() => (run?.throwIfHalted(), false), own.stopWhen ?? isStepCount(1)].flat(),
    async prepareStep(step) {
      if (step.stepNumber === 0) run = undefined;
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
      if (!session) await run?.end();
      run = undefined;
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

/** Asks again before a call that waited for approval, and reports its result, which is in no step. */
async function* runApproved(run: Run, name: string, execute: Execute, input: unknown, context: { toolCallId: string }): AsyncGenerator {
  await run.toolCall(context.toolCallId, name, input);
  let output: unknown;
  try {
    const result = await execute(input, context);
    const isStream = typeof result === "object" && result !== null && Symbol.asyncIterator in result;
    for await (output of isStream ? (result as AsyncIterable<unknown>) : [result]) yield output;
  } catch (error) {
    await run.toolResult(context.toolCallId, error, { error: true });
    throw error;
  }
  await run.toolResult(context.toolCallId, output);
}

function guarded(tools: ToolSet, guard: (name: string, execute: Execute) => Execute): ToolSet {
  const entries = Object.entries(tools).map(([name, tool]) => {
    return [name, tool.execute ? { ...tool, execute: guard(name, tool.execute.bind(tool) as Execute) } : tool];
  });
  return Object.fromEntries(entries);
}
