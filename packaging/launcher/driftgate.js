#!/usr/bin/env node
// Starts the program from this platform's package, and passes on signals and how it ended.
// The hooks that `setup` writes name the program itself, so a tool call does not wait for Node.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const IS_WINDOWS = process.platform === "win32";
const PACKAGE = `driftgate-${process.platform}-${process.arch}`;
/** @type {NodeJS.Signals[]} */
const SIGNALS = IS_WINDOWS
  ? ["SIGINT", "SIGBREAK", "SIGHUP"]
  : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2"];

/**
 * Exits with 2, for "could not run". A hook exits with 1, since an agent takes 2 as a refusal.
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(process.argv[2] === "hook" ? 1 : 2);
}

/** @returns {string} The program's path. */
function findProgram() {
  try {
    return createRequire(import.meta.url).resolve(`${PACKAGE}/driftgate${IS_WINDOWS ? ".exe" : ""}`);
  } catch {
    return fail(`the package ${PACKAGE}, which holds the program, is not installed beside this one`);
  }
}

const program = findProgram();
for (const signal of SIGNALS) {
  // On Windows the console tells the program itself, and `kill` would end it without warning.
  process.on(signal, () => IS_WINDOWS || child.kill(signal));
}
const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`cannot start ${program}: ${error.message}`));
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code);
  // A shell stops its script only if a child dies of SIGINT. The code is for a signal that Node survives.
  process.exitCode = 128 + constants.signals[signal];
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
