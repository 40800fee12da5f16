// Writes synthetic session logs.
import { run, write } from "./support.js";

export const MINUTE = 60_000;
export const DAY = 1440 * MINUTE;

/** A careful session reads twelve files and edits four of them. A careless one reads one. */
export function work(isCareless = false) {
  const touch = (tool, count) => Array.from({ length: count }, (_, at) => [tool, { path: `src/${at}.rs` }]);
  const commands = ["fmt", "lint", "docs", "build", "pack"].map((target) => ["bash", { command: `make ${target}` }]);
  return [...touch("read", isCareless ? 1 : 12), ...touch("edit", 4), ...commands];
}

/**
 * The text of a Pi session, with one response for each of `calls` and one second between events.
 * `cost` is that of one response, and null leaves it unknown. With `isOpen`, the last call has no result.
 */
export function piLog({ id, start, project = "app", model = "model-a", calls = work(), cost = 0.02, thinks = true, isOpen = false }) {
  const usage = { input: 10, output: 100, ...(thinks && { reasoning: 50 }), ...(cost && { cost: { total: cost } }) };
  const messages = calls.flatMap(([name, args], at) => [
    { role: "assistant", model, responseId: `${id}-${at}`, content: [{ type: "toolCall", id: `${id}-${at}`, name, arguments: args }], usage },
    { role: "toolResult", toolCallId: `${id}-${at}`, toolName: name, isError: false, content: "" },
  ]);
  if (isOpen) messages.pop();
  const time = (second) => new Date(new Date(start).getTime() + 1000 * second).toISOString();
  const entries = [{ role: "user", content: "go" }, ...messages].map((message, at) => ({ type: "message", timestamp: time(at + 1), message }));
  return [{ type: "session", id, timestamp: time(0), cwd: `/repo/${project}` }, ...entries].map((line) => `${JSON.stringify(line)}\n`).join("");
}

/** Puts Pi sessions in a store, with any further options of `ingest`. */
export function ingest(store, sessions, ...options) {
  const files = sessions.map((session) => write(`logs/${store}/${session.id}.jsonl`, piLog(session)));
  run("ingest", "--db", store, ...options, ...files);
}

/** `count` sessions, one a day from `first`, each with what `more` gives for its number. */
export function daily(count, first, more = () => ({})) {
  return Array.from({ length: count }, (_, at) => {
    const own = more(at);
    return { id: `${own.project ?? "app"}-${String(at).padStart(3, "0")}`, start: new Date(first).getTime() + at * DAY, ...own };
  });
}

/** Puts a SWE-agent trajectory of `[action, observation]` steps in a store. It has no times, and no exit codes for its commands. */
export function ingestUndated(store, id, steps) {
  const trajectory = steps.map(([action, observation]) => ({ action, observation, thought: "", state: { working_dir: "/repo/bench" } }));
  run("ingest", "--db", store, write(`logs/${store}/${id}.traj`, JSON.stringify({ environment: "main", trajectory, history: [], info: {} }, null, 2)));
}
