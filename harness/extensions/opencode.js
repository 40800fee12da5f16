// driftgate's gate for OpenCode. `driftgate setup opencode --remove` deletes this file.
import { ask } from "./ask.js";

/**
 * The parts of OpenCode's interface that are used here.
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

/** @param {{client: Client, directory: string}} context */
export const Driftgate = async ({ client, directory }) => {
  const interactive = process.argv.includes("serve") ? undefined : !process.argv.includes("run");
  /** @type {Map<string, Promise<string[]>>} Each session, and then its ancestors. */
  const lines = new Map();
  /** @type {Map<string, Message>} Each session's latest response. */
  const responses = new Map();
  /** @type {Map<string, string>} The warnings that the next request to the model will carry. */
  const warnings = new Map();
  /** @type {Promise<unknown>} OpenCode does not wait for `event`, so the events are kept in order here. */
  let queue = Promise.resolve();

  /**
   * @param {string} id
   * @returns {Promise<string[]>}
   */
  function lineOf(id) {
    const lookUp = async () => {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      return parent ? [id, ...(await lineOf(parent))] : [id];
    };
    const line = lines.get(id) ?? lookUp().catch(() => [id]);
    lines.set(id, line);
    return line;
  }

  /**
   * Resolves to the reason if the run is halted.
   * @param {string} name
   * @param {string} id
   * @param {object} [fields]
   */
  function tell(name, id, fields) {
    const told = queue.then(async () => {
      const line = await lineOf(id);
      const session = { session_id: id, parent_session_id: line.slice(1).at(-1), response_id: responses.get(id)?.id };
      const { decision, message } = await ask({ hook_event_name: name, cwd: directory, interactive, ...session, ...fields });
      if (decision === "warn" && message) warnings.set(id, message);
      const halts = decision === "halt" && name === "tool.execute.before";
      if (message && (halts || decision !== "halt")) {
        if (interactive) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
        else console.error(message);
      }
      if (!halts) return undefined;
      for (const id of line) client.session.abort({ path: { id } }).catch(() => {});
      return message;
    });
    queue = told.catch(() => {});
    return told.catch(() => undefined);
  }

  /** @param {Call} call */
  const named = (call) => ({ tool_name: call.tool, tool_use_id: call.callID });

  return {
    /** @type {(input: {sessionID: string}, output: {message: Message, parts: {synthetic?: boolean}[]}) => Promise<void>} */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (!parts.every((part) => part.synthetic)) await tell("chat.message", sessionID, { prompt_id: message.id });
    },
    /** @type {(call: Call, output: {args: object}) => Promise<void>} */
    "tool.execute.before": async (call, { args }) => {
      const reason = await tell("tool.execute.before", call.sessionID, { ...named(call), tool_input: args });
      if (reason) throw new Error(reason);
    },
    /** @type {(call: Call, result?: {output?: string, metadata?: {exit?: number}}) => Promise<void>} */
    "tool.execute.after": async (call, result) => {
      const response = { output: result?.output, exit: result?.metadata?.exit };
      await tell("tool.execute.after", call.sessionID, { ...named(call), tool_response: response });
    },
    /** @type {(input: object, output: {messages: {info: Message, parts: object[]}[]}) => Promise<void>} */
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      await queue;
      const info = messages.findLast((message) => message.info.role === "user")?.info;
      const text = info && warnings.get(info.sessionID);
      if (!info || !text) return;
      warnings.delete(info.sessionID);
      messages.push({ info: { ...info, id: `${info.id}_driftgate` }, parts: [{ type: "text", text, synthetic: true }] });
    },
    /** @type {(input: {event: Event}) => Promise<void>} */
    event: async ({ event: { type, properties } }) => {
      const { part, info } = properties;
      if (type === "message.updated" && info.role === "assistant") responses.set(info.sessionID, info);
      if (type === "session.idle") await tell(type, properties.sessionID);
      if (type !== "message.part.updated") return;
      if (part.type === "step-finish") {
        await tell("step.finish", part.sessionID, { step: { ...part, model: responses.get(part.sessionID)?.modelID } });
      } else if (part.type === "tool" && part.state?.status === "error") {
        // A tool that throws skips `tool.execute.after`.
        await tell("tool.error", part.sessionID, { ...named(part), error: part.state.error });
      }
    },
    dispose: () => queue,
  };
};
