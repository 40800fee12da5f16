// The real AI SDK with a scripted model, against a real daemon. DRIFTGATE names the binary.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { OpenTelemetry } from "@ai-sdk/otel";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { ToolLoopAgent, generateText, isStepCount, jsonSchema, simulateReadableStream, streamText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Gate, Halted } from "driftgate-client";
import { gated } from "driftgate-client/ai";

const BINARY = process.env.DRIFTGATE;
const TASK = ["a", "lost", "b"];

async function daemon(t) {
  const home = mkdtempSync(join(tmpdir(), "driftgate-client-"));
  const options = { cwd: home, env: { HOME: home } };
  process.env = { HOME: home, DRIFTGATE_CONFIG: join(home, "driftgate.toml") };
  const child = spawn(BINARY, ["serve", "--no-watch", "--http", "0", "--grpc", "0"], options);
  const stop = async () => child.kill() && (await once(child, "exit"));
  t.after(() => stop().then(() => rmSync(home, { recursive: true })));
  for await (const line of createInterface(child.stderr)) {
    const url = line.match(/the dashboard is at (http\S+)\/$/)?.[1];
    const run = (...words) => execFileSync(BINARY, words, options);
    const json = (command) => JSON.parse(run(command, "--format", "json"));
    if (url) return { url, stop, run, json, gate: () => new Gate({ url }) };
  }
  throw new Error("the daemon has stopped");
}

/** The model looks up these orders in turn and then answers. The order "lost" fails. */
function script(orders, more = {}) {
  const [ran, seen] = [[], []];
  const step = ({ prompt }) => {
    const order = orders[seen.push(JSON.stringify(prompt)) - 1];
    const call = order && { type: "tool-call", toolCallId: `call_${seen.length}`, toolName: "lookup", input: JSON.stringify({ order }) };
    const usage = { inputTokens: { total: 100 * seen.length }, outputTokens: { total: 10 } };
    return { call, end: { usage, finishReason: { unified: call ? "tool-calls" : "stop" } } };
  };
  const model = new MockLanguageModelV4({
    async doGenerate(request) {
      const { call, end } = step(request);
      return { content: [call ?? { type: "text", text: "Done." }], warnings: [], ...end };
    },
    async doStream(request) {
      const { call, end } = step(request);
      const text = [{ type: "text-start", id: "1" }, { type: "text-delta", id: "1", delta: "Done." }, { type: "text-end", id: "1" }];
      return { stream: simulateReadableStream({ chunks: [...(call ? [call] : text), { type: "finish", ...end }] }) };
    },
  });
  const execute = async ({ order }) => {
    ran.push(order);
    if (order === "lost") throw new Error("no such order");
    return `${order} has shipped`;
  };
  const tools = { lookup: tool({ inputSchema: jsonSchema({ type: "object" }), execute, ...more }) };
  return { ran, seen, options: { model, tools, stopWhen: isStepCount(50), prompt: "Go." } };
}

const ways = {
  generateText: async (options, gate) => (await generateText(gated(options, { gate }))).text,
  async streamText(options, gate) {
    let failure;
    const result = streamText(gated({ ...options, onError: ({ error }) => void (failure = error) }, { gate }));
    await result.consumeStream();
    if (failure) throw failure;
    return result.text;
  },
  async ToolLoopAgent({ prompt, ...settings }, gate) {
    const agent = new ToolLoopAgent({ ...settings, prepareCall: (call) => gated(call, { gate }) });
    return (await agent.generate({ prompt })).text;
  },
};

for (const [name, run] of Object.entries(ways)) {
  test(`${name}: a loop is warned of and ended`, async (t) => {
    const { gate, json } = await daemon(t);
    const { ran, seen, options } = script(Array(20).fill("lost"));
    await assert.rejects(run(options, gate()), (error) => error instanceof Halted && /^Halted by driftgate. The same call/.test(error.message));
    assert.deepEqual([ran.length, seen.findIndex((prompt) => prompt.includes('"Warning from driftgate: The same call'))], [5, 4]);
    assert.deepEqual(json("decisions").map((it) => it.action), ["warn", "halt"]);
  });

  test(`${name}: an ordinary task is untouched, also with the daemon stopped, unless the config says otherwise`, async (t) => {
    const { gate, json, stop } = await daemon(t);
    const warn = t.mock.method(console, "warn", () => {});
    for (const isStopped of [false, true]) {
      if (isStopped) await stop();
      const { ran, seen, options } = script(TASK);
      assert.deepEqual([await run(options, gate()), ran, seen.join().includes("driftgate")], ["Done.", TASK, false]);
    }
    assert.deepEqual([json("sessions").map((it) => [it.metrics.tool_calls, it.metrics.tool_errors]), warn.mock.callCount()], [[[3, 1]], 1]);

    writeFileSync(process.env.DRIFTGATE_CONFIG, 'gate.fail = "closed"');
    const { ran, options } = script(TASK);
    await assert.rejects(run(options, gate()), /gate.fail is closed/);
    assert.deepEqual(ran, []);
  });
}

test("a tool that needs approval still does, and the user's callbacks still run", async (t) => {
  const { gate } = await daemon(t);
  const { ran, options } = script(TASK, { needsApproval: true });
  const onFinish = t.mock.fn();
  const { content } = await generateText(gated({ ...options, onFinish }, { gate: gate() }));
  assert.deepEqual([ran, content.at(-1).type, onFinish.mock.callCount()], [[], "tool-approval-request", 1]);
});

test("a run counts once beside its telemetry", async (t) => {
  const { gate, json, url } = await daemon(t);
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes({ "service.name": "shop-bot" }),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: `${url}/v1/traces` }))],
  });
  provider.register();
  for (const run of Object.values(ways)) await run({ ...script(TASK).options, telemetry: { integrations: [new OpenTelemetry()] } }, gate());
  await provider.shutdown();
  const counted = ({ agent, sources, metrics }) => [agent, sources.sort(), metrics.tool_calls, metrics.tool_errors, metrics.model_calls, metrics.input_tokens];
  assert.deepEqual(json("sessions").map(counted), Array(3).fill(["shop-bot", ["gate", "otlp"], 3, 1, 4, 1000]));
});

test("a loop through approvals is ended, and an approved call does not run in a halted session", async (t) => {
  const { gate, json, run } = await daemon(t);
  for (const sessionId of ["looping", "halted"]) {
    const { ran, seen, options } = script(Array(20).fill("lost"), { needsApproval: true });
    const [settings, messages] = [{ gate: gate(), sessionId }, [{ role: "user", content: "Go." }]];
    await assert.rejects(async () => {
      for (let round = 0; round < 15; round++) {
        const result = await generateText(gated({ ...options, prompt: messages }, settings));
        if (sessionId === "halted" && seen.length === 1) run("halt", sessionId);
        const { approvalId } = result.content.at(-1);
        messages.push(...result.responseMessages, { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] });
      }
    }, Halted);
    assert.deepEqual([ran.length, seen.join().includes("Warning from driftgate")], sessionId === "halted" ? [0, false] : [5, true]);
  }
  assert.equal(json("sessions").length, 2);
});

test("options that are used again are a new run each time, and a halt on the last step is thrown", async (t) => {
  const { gate, json } = await daemon(t);
  const options = gated({ ...script(Array(20).fill("lost")).options, stopWhen: isStepCount(6) }, { gate: gate() });
  for (let time = 0; time < 2; time++) await assert.rejects(generateText(options), Halted);
  assert.deepEqual(json("sessions").map((it) => it.metrics.tool_errors), [5, 5]);
});
