// A client of the gate API, for an agent of any kind.
import { randomUUID } from "node:crypto";

import { failsClosed, traced } from "./environment.js";

/** How much of each end of a long output is sent. */
const END_CHARACTERS = 32_000;
/** How long a daemon that did not answer in time is left alone, so that it slows the agent little. */
const PAUSE_MS = 10_000;

/** The gate has halted the run. The message says why. */
export class Halted extends Error {
  override name = "Halted";
}

export interface Settings {
  agent?: string;
  project?: string;
  labels?: Record<string, string>;
  url?: string;
  token?: string;
  fail?: "open" | "closed";
  timeoutMs?: number;
}

export interface ModelCall {
  callId?: string;
  model?: string;
  /** All the input, cached or not. */
  inputTokens?: number;
  outputTokens?: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
  costUsd?: number;
}

export interface Reply {
  decision: "continue" | "warn" | "halt";
  reasons: { rule: string; message: string }[];
}

/** Where the daemon is, and what runs are filed under. One gate serves any number of runs. */
export class Gate {
  readonly failsClosed: boolean;
  /** The warnings that no model has seen yet, by session. They outlast a `Run`, as when a call waits for approval. */
  readonly warnings = new Map<string, string>();
  readonly #settings: Settings;
  readonly #url: URL;
  #pausedUntil = 0;
  #isAway = false;

  constructor(settings: Settings = {}) {
    const daemon = settings.url || process.env.DRIFTGATE_URL || process.env.DRIFTGATE_SERVER || "http://127.0.0.1:4318";
    if (!/^https?:\/\//.test(daemon)) throw new TypeError("the daemon's address must begin with http:// or https://");
    this.#url = new URL(`${daemon.replace(/\/$/, "")}/api/v1/gate`);
    this.#settings = settings;
    this.failsClosed = settings.fail ? settings.fail === "closed" : failsClosed();
  }

  /** One session. Its id and agent default to those of the current OpenTelemetry trace. */
  run(sessionId?: string): Run {
    const trace = traced();
    return new Run(this, this.#settings.agent || trace.agent || "custom", sessionId || trace.sessionId || randomUUID());
  }

  /** Posts one request. Resolves to `undefined` if the daemon gives no decision. */
  async ask(request: object): Promise<Reply | undefined> {
    if (performance.now() < this.#pausedUntil) return undefined;
    try {
      const reply = await this.#post(request);
      this.#isAway = false;
      return reply;
    } catch (error) {
      const { name, message } = error as Error;
      if (name === "TimeoutError" && !this.failsClosed) this.#pausedUntil = performance.now() + PAUSE_MS;
      if (!this.#isAway) console.warn(`driftgate at ${this.#url.hostname} gives no decision: ${message}`);
      this.#isAway = true;
      return undefined;
    }
  }

  async #post(request: object): Promise<Reply> {
    const { project, labels, token = process.env.DRIFTGATE_TOKEN, timeoutMs = 3000 } = this.#settings;
    // A load balancer keeps a run on one daemon by this header.
    const session = String("session_id" in request ? request.session_id : "").replace(/[^!-~]/gu, "_").slice(0, 200);
    const headers = { "content-type": "application/json", "driftgate-session": session };
    const response = await fetch(this.#url, {
      method: "POST",
      headers: { ...headers, ...(token ? { authorization: `Bearer ${token.trim()}` } : {}) },
      body: JSON.stringify({ project, labels, ...request }),
      redirect: "error",
      signal: AbortSignal.timeout(timeoutMs),
    });
    const body = await response.text();
    const reply: Reply | undefined = response.ok ? JSON.parse(body) : undefined;
    if (!reply?.decision) throw new Error(`HTTP ${response.status}: ${body.slice(0, 200)}`);
    return reply;
  }
}

/** One session of an agent. Report each step to it; `toolCall` and `beforeModel` may throw. */
export class Run {
  halt: string | undefined;

  constructor(
    readonly gate: Gate,
    readonly agent: string,
    readonly sessionId: string,
  ) {}

  /** A person, or your program, has given the agent a task. */
  prompt(): Promise<void> {
    return this.tell("prompt");
  }

  /** Returns a warning to put before the model, if there is one. Throws `Halted`. */
  beforeModel(): string | undefined {
    this.throwIfHalted();
    const warning = this.gate.warnings.get(this.sessionId);
    this.gate.warnings.delete(this.sessionId);
    return warning;
  }

  /** The model has answered. */
  modelCall(call: ModelCall): Promise<void> {
    const cached = (call.cacheReadTokens ?? 0) + (call.cacheWriteTokens ?? 0);
    return this.tell("model_call", {
      call_id: call.callId || randomUUID(),
      model: call.model,
      input_tokens: call.inputTokens === undefined ? undefined : Math.max(call.inputTokens - cached, 0),
      output_tokens: call.outputTokens,
      cache_read_tokens: call.cacheReadTokens,
      cache_write_tokens: call.cacheWriteTokens,
      reasoning_tokens: call.reasoningTokens,
      cost_usd: call.costUsd,
    });
  }

  /** Asks before a tool runs. Rejects with `Halted` if it must not. */
  async toolCall(callId: string, tool: string, input: unknown): Promise<void> {
    await this.tell("tool_call", { call_id: callId, tool, arguments: asText(input) });
    this.throwIfHalted();
  }

  /** A tool has ended. The daemon keeps a digest of the output, and none of its text. */
  toolResult(callId: string, output: unknown, { error = false }: { error?: boolean } = {}): Promise<void> {
    const text = asText(output);
    const isLong = text !== undefined && text.length > 2 * END_CHARACTERS;
    const sent = isLong ? `${text.slice(0, END_CHARACTERS)}\n${text.length}\n${text.slice(-END_CHARACTERS)}` : text;
    return this.tell("tool_result", { call_id: callId, output: sent, error });
  }

  /** The session is over, and can be judged at once. */
  end(): Promise<void> {
    return this.tell("session_end");
  }

  throwIfHalted(): void {
    if (this.halt) throw new Halted(this.halt);
  }

  /** Sends any event of the gate API, and keeps the reply for the next step. */
  async tell(type: string, fields: object = {}): Promise<void> {
    const reply = await this.gate.ask({ session_id: this.sessionId, agent: this.agent, event: { type, ...fields } });
    if (!reply) {
      if (this.gate.failsClosed) this.halt ??= "Halted by driftgate. It gave no decision, and gate.fail is closed.";
      return;
    }
    const messages = reply.reasons.map((reason) => reason.message);
    this.halt = reply.decision === "halt" ? messages.join(" ") : undefined;
    const { warnings } = this.gate;
    if (reply.decision === "warn") warnings.set(this.sessionId, [warnings.get(this.sessionId) ?? [], messages].flat().join(" "));
  }
}

/** A value that cannot be written as JSON counts as hidden, so that two such are never taken for the same. */
function asText(value: unknown): string | undefined {
  if (typeof value === "string" || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value, (_, part: unknown) => (part instanceof Map || part instanceof Set ? [...part] : part));
  } catch {
    return undefined;
  }
}
