// driftgate's gate for OpenCode. `driftgate setup opencode --remove` deletes this file.
import { setTimeout as sleep } from "node:timers/promises";
import { ask } from "./ask.js";

/** How long a request to the model is held back, for an abort to reach it. */
const ABORT_MS = 2000;

/**
 * What the gate needs of either version of OpenCode.
 * @typedef {object} Host
 * @property {string} directory
 * @property {(id: string) => Promise<string | undefined>} parentOf
 * @property {(id: string) => Promise<unknown>} abort
 * @property {(message: string) => void} show Tells the person.
 */

/** @param {Host} host */
function connect(host) {
  /** @type {Map<string, Promise<string[]>>} Each session, and then its ancestors. */
  const lines = new Map();
  /** @type {Map<string, {id: string, model?: string}>} Each session's latest response. */
  const responses = new Map();
  /** @type {Map<string, string>} The warnings that the next request to the model will carry. */
  const warnings = new Map();
  /** @type {Set<string>} The sessions that have had a call refused in their latest response. */
  const halted = new Set();
  /** @type {Promise<unknown>} OpenCode does not wait for a plugin to take in an event, so they are kept in order here. */
  let queue = Promise.resolve();

  /**
   * @param {string} id
   * @returns {Promise<string[]>}
   */
  function lineOf(id) {
    const lookUp = async () => {
      const parent = await host.parentOf(id);
      return parent ? [id, ...(await lineOf(parent))] : [id];
    };
    const line = lines.get(id) ?? lookUp().catch(() => [id]);
    lines.set(id, line);
    return line;
  }

  /**
   * Resolves to the reason if it is a call that must not run, or a stop from which the agent is sent back.
   * @param {string} name
   * @param {string} id
   * @param {object} [fields]
   */
  function tell(name, id, fields) {
    const response_id = responses.get(id)?.id;
    const told = queue.then(async () => {
      const session = { session_id: id, parent_session_id: (await lineOf(id)).slice(1).at(-1), response_id };
      const { decision, message } = await ask({ hook_event_name: name, cwd: host.directory, ...session, ...fields });
      if (name === "Stop") return decision === "warn" ? message : undefined;
      if (decision === "warn" && message) warnings.set(id, message);
      if (decision !== "halt") halted.delete(id);
      const refuses = decision === "halt" && name === "tool.execute.before";
      if (message && (refuses || decision !== "halt")) host.show(message);
      if (!refuses) return undefined;
      halted.add(id);
      return message;
    });
    queue = told.catch(() => {});
    return told.catch(() => undefined);
  }

  /**
   * To be awaited before each request to the model. It resolves to the warning that the request should carry.
   * A halted turn is ended here, and not at its refused call, so that the cost of its last response is reported.
   * @param {string} id
   */
  async function beforeRequest(id) {
    await queue;
    if (halted.delete(id)) {
      for (const member of await lineOf(id)) host.abort(member).catch(() => {});
      await sleep(ABORT_MS, undefined, { ref: false });
    }
    const warning = warnings.get(id);
    warnings.delete(id);
    return warning;
  }

  return { tell, beforeRequest, responses, drained: () => queue };
}

/**
 * The parts of OpenCode 1's interface that are used here.
 * @typedef {{path: {id: string}}} Named
 *
 * @typedef {object} Client
 * @property {{abort(session: Named): Promise<unknown>, get(session: Named): Promise<{data?: {parentID?: string}}>}} session
 * @property {{showToast(toast: {body: object}): Promise<unknown>}} tui
 *
 * @typedef {{sessionID: string, callID: string, tool: string}} Call
 * @typedef {Call & {type: string, id: string, messageID: string, state?: {status: string, error?: string}}} Part
 * @typedef {{id: string, sessionID: string, role: string, modelID?: string}} Message
 * @typedef {{type: string, properties: {sessionID: string, part: Part, info: Message}}} Event
 */

/**
 * OpenCode 1 calls this.
 * @param {{client: Client, directory: string}} context
 */
async function server({ client, directory }) {
  const interactive = process.argv.includes("serve") ? undefined : !process.argv.includes("run");
  const gate = connect({
    directory,
    parentOf: async (id) => (await client.session.get({ path: { id } })).data?.parentID,
    abort: (id) => client.session.abort({ path: { id } }),
    show(message) {
      if (interactive) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
      else console.error(message);
    },
  });
  /** @type {typeof gate.tell} */
  const tell = (name, id, fields) => gate.tell(name, id, { interactive, ...fields });
  /** @param {Call} call */
  const named = (call) => ({ tool_name: call.tool, tool_use_id: call.callID });
  let hasPrompt = false;

  return {
    /** @type {(input: {sessionID: string}, output: {message: Message, parts: {synthetic?: boolean, text?: string}[]}) => Promise<void>} */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => !part.synthetic);
      if (typed.length === 0) return;
      // A headless run takes one prompt from its command line, so any later one is a plugin's.
      const source = interactive === false && hasPrompt ? "plugin" : undefined;
      hasPrompt = true;
      const prompt = typed.flatMap((part) => part.text ?? []).join("\n");
      await tell("chat.message", sessionID, { prompt_id: message.id, prompt, source });
    },
    /** @type {(call: Call, output: {args: object}) => Promise<void>} */
    "tool.execute.before": async (call, { args }) => {
      const reason = await tell("tool.execute.before", call.sessionID, { ...named(call), tool_input: args });
      if (!reason) return;
      if (interactive === false) process.exitCode = 1;
      throw new Error(reason);
    },
    /** @type {(call: Call, result?: {output?: string, metadata?: {exit?: number}}) => Promise<void>} */
    "tool.execute.after": async (call, result) => {
      const response = { output: result?.output, exit: result?.metadata?.exit };
      await tell("tool.execute.after", call.sessionID, { ...named(call), tool_response: response });
    },
    /** @type {(input: object, output: {messages: {info: Message, parts: object[]}[]}) => Promise<void>} */
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      const info = messages.findLast((message) => message.info.role === "user")?.info;
      const text = info && (await gate.beforeRequest(info.sessionID));
      if (!info || !text) return;
      messages.push({ info: { ...info, id: `${info.id}_driftgate` }, parts: [{ type: "text", text, synthetic: true }] });
    },
    /** @type {(input: {event: Event}) => Promise<void>} */
    event: async ({ event: { type, properties } }) => {
      const { part, info } = properties;
      if (type === "message.updated" && info.role === "assistant") {
        gate.responses.set(info.sessionID, { id: info.id, model: info.modelID });
      }
      if (type === "session.idle") await tell(type, properties.sessionID);
      if (type !== "message.part.updated") return;
      if (part.type === "step-finish") {
        await tell("step.finish", part.sessionID, { step: { ...part, model: gate.responses.get(part.sessionID)?.model } });
      } else if (part.type === "tool" && part.state?.status === "error") {
        // A tool that throws skips `tool.execute.after`.
        await tell("tool.error", part.sessionID, { ...named(part), error: part.state.error });
      }
    },
    dispose: gate.drained,
  };
}

/**
 * The parts of OpenCode 2's interface that are used here.
 * @typedef {{sessionID: string}} OfSession
 *
 * @typedef {OfSession & {messageID: string, prompt: {text: string, agents?: unknown[]}}} Prompted
 * @typedef {{prompt: Prompted, context: OfSession & {messages: object[]}, "experimental.idle": OfSession}} SessionHooks
 *
 * @typedef {object} Execution
 * @property {string} sessionID
 * @property {string} messageID
 * @property {string} id
 * @property {string} tool
 * @property {unknown} input
 * @property {{content?: string | {text?: string}[], metadata?: Record<string, unknown>}} [result]
 *
 * @typedef {object} Published
 * @property {string} type
 * @property {OfSession & {id: string, assistantMessageID: string, text?: string, model?: {id: string}, tokens?: object, cost?: number, error?: {type: string, message: string}}} data
 *
 * @typedef {object} Sessions
 * @property {(session: OfSession) => Promise<{parentID?: string}>} get
 * @property {(session: OfSession) => Promise<unknown>} interrupt
 * @property {(message: OfSession & {text: string}) => Promise<unknown>} synthetic
 * @property {<Name extends keyof SessionHooks>(name: Name, handler: (input: SessionHooks[Name]) => Promise<void>) => Promise<unknown>} hook
 *
 * @typedef {object} Context
 * @property {{directory: string}} location
 * @property {Sessions} session
 * @property {{hook(name: string, handler: (call: Execution) => Promise<void>): Promise<unknown>}} tool
 * @property {{subscribe(options: {signal: AbortSignal}): AsyncIterable<Published>}} event
 */

/**
 * OpenCode 2 calls this, once for each folder that its server works in.
 * @param {Context} context
 */
async function setup({ location, session, tool, event }) {
  const gate = connect({
    directory: location.directory,
    parentOf: async (sessionID) => (await session.get({ sessionID })).parentID,
    abort: (sessionID) => session.interrupt({ sessionID }),
    // The server has no screen. The person reads a halt as the refused call's error.
    show: (message) => console.error(message),
  });
  /** @type {Set<string>} The sessions in this folder. Events come for all folders. */
  const own = new Set();
  /** @type {Map<string, string>} The tool of each call that is running. */
  const running = new Map();
  /** @type {Map<string, string[]>} The text of each session's latest response. */
  const said = new Map();
  /** @param {OfSession & {id: string}} call */
  const key = (call) => `${call.sessionID} ${call.id}`;
  /** @param {Execution} call */
  const named = (call) => ({ tool_name: call.tool, tool_use_id: call.id, response_id: call.messageID });

  await session.hook("prompt", async ({ sessionID, messageID, prompt }) => {
    // The interactive interface lists the agents that a prompt mentions, and `opencode run` does not.
    const interactive = prompt.agents ? true : undefined;
    await gate.tell("chat.message", sessionID, { prompt_id: messageID, prompt: prompt.text, interactive });
  });
  await session.hook("context", async ({ sessionID, messages }) => {
    own.add(sessionID);
    const text = await gate.beforeRequest(sessionID);
    if (text) messages.push({ role: "user", content: [{ type: "text", text }] });
  });
  await session.hook("experimental.idle", async ({ sessionID }) => {
    // A server of its own ends as soon as the session is idle, before the last response would be told.
    await sleep(0).then(gate.drained);
    const last_assistant_message = said.get(sessionID)?.join("\n");
    said.delete(sessionID);
    const text = last_assistant_message && (await gate.tell("Stop", sessionID, { last_assistant_message }));
    if (text) await session.synthetic({ sessionID, text }).catch((error) => console.error(`${text} (${error})`));
  });
  await tool.hook("execute.before", async (call) => {
    // The calls inside a script share its id, and are part of it.
    if (running.has(key(call))) return;
    const reason = await gate.tell("tool.execute.before", call.sessionID, { ...named(call), tool_input: call.input });
    if (reason) throw new Error(reason);
    running.set(key(call), call.tool);
  });
  await tool.hook("execute.after", async (call) => {
    if (!call.result || running.get(key(call)) !== call.tool) return;
    running.delete(key(call));
    const { content, metadata: { exit, signal, timeout, status, shellID } = {} } = call.result;
    const texts = typeof content === "string" ? [content] : content?.map((part) => part.text);
    const output = texts?.includes(undefined) ? undefined : texts?.join("\n");
    const outcome = { tool_response: { output }, tool_metadata: { exit, signal, timeout, status, shellID } };
    await gate.tell("tool.execute.after", call.sessionID, { ...named(call), ...outcome });
  });

  /** @param {Published} published */
  function takeIn({ type, data }) {
    if (!own.has(data?.sessionID)) return;
    const { sessionID, assistantMessageID: id, tokens, cost } = data;
    if (type === "session.step.started") {
      gate.responses.set(sessionID, { id, model: data.model?.id });
      said.set(sessionID, []);
    } else if (type === "session.text.ended" && data.text) {
      said.get(sessionID)?.push(data.text);
    } else if ((type === "session.step.ended" || type === "session.step.failed") && tokens) {
      gate.tell("step.finish", sessionID, { step: { id, tokens, cost, model: gate.responses.get(sessionID)?.model } });
    } else if (type === "session.tool.failed" && running.delete(key(data))) {
      // Unlike `execute.after`, this also comes for an unknown tool, and tells a refusal from a failure.
      gate.tell("tool.error", sessionID, { tool_use_id: data.id, error: data.error?.message, error_type: data.error?.type });
    }
  }
  const closing = new AbortController();
  const listening = (async () => {
    for await (const published of event.subscribe({ signal: closing.signal })) takeIn(published);
  })();
  listening.catch((error) => closing.signal.aborted || console.error(`driftgate gets no more events: ${error}`));
  return async () => {
    closing.abort();
    await gate.drained();
  };
}

export default { id: "driftgate", server, setup };
