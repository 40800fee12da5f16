import { spawn } from "node:child_process";

const [PROGRAM, ...ARGUMENTS] = ["driftgate", "hook"];
const TIMEOUT_MS = 10_000;

/** @typedef {{decision?: "continue" | "warn" | "halt", message?: string}} Reply */

/**
 * Puts one event to the gate. It never rejects, because a throw would block the agent's tool.
 * @param {object} payload
 * @returns {Promise<Reply>}
 */
export function ask(payload) {
  const answered = new Promise((resolve, reject) => {
    const input = JSON.stringify(payload);
    const hook = spawn(PROGRAM, ARGUMENTS, { stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT_MS });
    let output = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    hook.on("error", reject).on("close", () => resolve(output));
    hook.stdin.on("error", () => {}).end(input);
  });
  return answered
    .then((output) => JSON.parse(output || "{}"))
    .catch((error) => ({ decision: "continue", message: `driftgate could not be asked: ${error.message}` }));
}
