// driftgate's gate for Pi. `driftgate setup pi --remove` deletes this file.
import { ask } from "./ask.js";

/**
 * The parts of Pi's interface that are used here.
 * @typedef {object} Context
 * @property {string} cwd
 * @property {string} [mode]
 * @property {boolean} hasUI
 * @property {() => void} abort
 * @property {{notify(message: string, level: string): void}} ui
 * @property {{getSessionId(): string, getSessionFile(): string | undefined}} sessionManager
 *
 * @typedef {{type: string, text?: string}[]} Content
 *
 * @typedef {object} Event
 * @property {string} toolCallId
 * @property {string} [toolName]
 * @property {string} [parentToolCallId]
 * @property {object} [input]
 * @property {object} [args]
 * @property {Content} [content]
 * @property {{content?: Content}} [result]
 * @property {boolean} [isError]
 * @property {string} [source]
 * @property {string} [text]
 * @property {number} [timestamp]
 *
 * @typedef {object} Pi
 * @property {(name: string, handler: (event: Event, ctx: Context) => unknown) => void} on
 * @property {(message: object, options: object) => void} sendMessage
 */

/** @param {Pi} pi */
export default function driftgate(pi) {
  /** @type {Map<string, object | undefined>} The arguments of calls that have not reached `tool_call`. */
  const unchecked = new Map();
  let response = "";

  /**
   * Resolves to the reason if the run is halted.
   * @param {string} name
   * @param {Context} ctx
   * @param {object} [fields]
   */
  async function tell(name, ctx, fields) {
    const { decision, message } = await ask({
      hook_event_name: name,
      session_id: ctx.sessionManager.getSessionId(),
      transcript_path: ctx.sessionManager.getSessionFile(),
      cwd: ctx.cwd,
      interactive: ctx.mode === "rpc" ? undefined : ctx.hasUI,
      ...fields,
    });
    if (decision === "warn") {
      pi.sendMessage({ customType: "driftgate", content: message, display: true }, { deliverAs: "steer" });
    } else if (message && name !== "session_shutdown") {
      if (ctx.hasUI) ctx.ui.notify(message, "error");
      else console.error(message);
    }
    if (decision !== "halt") return undefined;
    if (!ctx.hasUI) process.exitCode = 1;
    ctx.abort();
    return message;
  }

  /** @param {Event} event */
  const call = (event) => ({
    tool_name: event.toolName,
    tool_use_id: event.toolCallId,
    parent_tool_use_id: event.parentToolCallId,
    response_id: response || undefined,
  });
  /** @param {Content} [content] */
  const withoutImages = (content) => content?.map(({ type, text }) => ({ type, text }));

  pi.on("input", async (event, ctx) => {
    const halt = event.source !== "extension" && (await tell("input", ctx, { prompt: event.text }));
    return { action: halt ? "handled" : "continue" };
  });
  pi.on("turn_start", (event) => void (response = String(event.timestamp)));
  pi.on("tool_execution_start", (event) => void unchecked.set(event.toolCallId, event.args));
  pi.on("tool_call", async (event, ctx) => {
    unchecked.delete(event.toolCallId);
    const reason = await tell("tool_call", ctx, { ...call(event), tool_input: event.input });
    return reason ? { block: true, reason, terminate: true } : undefined;
  });
  pi.on("tool_result", async (event, ctx) => {
    await tell("tool_result", ctx, { ...call(event), tool_response: withoutImages(event.content), error: event.isError });
  });
  // An unknown tool and invalid arguments skip the two events above.
  pi.on("tool_execution_end", async (event, ctx) => {
    const fields = { tool_input: unchecked.get(event.toolCallId), tool_response: withoutImages(event.result?.content) };
    if (unchecked.delete(event.toolCallId)) await tell("tool_rejected", ctx, { ...call(event), ...fields, error: true });
  });
  for (const name of ["agent_end", "session_shutdown"]) {
    pi.on(name, async (_event, ctx) => void (await tell(name, ctx)));
  }
}
