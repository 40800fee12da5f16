// Finds the defaults that the user's config and OpenTelemetry already give.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** Whether the user's config says to stop the agent when the gate cannot decide. */
export function failsClosed(): boolean {
  const usual = process.env[process.platform === "win32" ? "APPDATA" : "XDG_CONFIG_HOME"];
  const path = process.env.DRIFTGATE_CONFIG || join(usual || join(homedir(), ".config"), "driftgate", "driftgate.toml");
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch {
    return false;
  }
  // Only [gate] has these keys, and a fault elsewhere in the file must not open the gate.
  const says = (key: string, value: string): boolean => new RegExp(`^[^#\\n]*\\b${key}\\s*=\\s*['"]${value}['"]`, "m").test(text);
  return says("fail", "closed") && !says("mode", "shadow");
}

interface Span {
  isRecording(): boolean;
  spanContext(): { traceId: string };
  resource?: { attributes: Record<string, string | undefined> };
}

/** What OpenTelemetry's API registers on `globalThis`, so that several copies of it work together. */
interface Registered {
  context?: { active(): { getValue(key: symbol): Span | undefined } };
}

/** The agent's name and the session's id under which the daemon files the current trace, as far as they are known. */
export function traced(): { agent?: string; sessionId?: string } {
  const api = (globalThis as Record<symbol, Registered | undefined>)[Symbol.for("opentelemetry.js.api.1")];
  const span = api?.context?.active().getValue(Symbol.for("OpenTelemetry Context Key SPAN"));
  if (!span?.isRecording()) return { agent: process.env.OTEL_SERVICE_NAME };
  return { agent: span.resource?.attributes["service.name"], sessionId: span.spanContext().traceId };
}
