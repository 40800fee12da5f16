// Starts a real Chromium and real daemons for the tests of one file, and ends them afterwards.
// DRIFTGATE names the binary, and CHROMIUM the browser if that is not on PATH.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

import { chromium } from "playwright-core";

/** The working folder and HOME of every command. */
export const home = mkdtempSync(join(tmpdir(), "driftgate-browser-"));
export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

const env = { HOME: home, TMPDIR: home, TZ: "UTC" };
const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath, env });
/** The process of each daemon, by its address. */
export const daemons = new Map();

after(async () => {
  await browser.close();
  await Promise.all([...daemons.keys()].map(stop));
  rmSync(home, { recursive: true, maxRetries: 5 });
});

/** Runs a command that serves, and returns the dashboard's address. */
export function start(args, variables = {}) {
  const child = spawn(process.env.DRIFTGATE, args, { cwd: home, env: { ...env, ...variables }, stdio: ["ignore", "ignore", "pipe"] });
  return new Promise((resolve, reject) => {
    let log = "";
    child.on("exit", () => reject(new Error(`the daemon has stopped: ${log}`)));
    createInterface(child.stderr).on("line", (line) => {
      log += `${line}\n`;
      const address = line.match(/the dashboard is at (http\S+)\/$/)?.[1];
      if (!address) return;
      daemons.set(address, child);
      resolve(address);
    });
  });
}

export async function stop(address) {
  const child = daemons.get(address);
  daemons.delete(address);
  if (child.kill("SIGKILL")) await once(child, "exit");
}

/** Serves a store, and follows no folder. */
export const serve = (store, variables, args = []) => start(["serve", "--no-watch", "--http", "0", "--grpc", "0", "--db", store, ...args], variables);

export const demo = () => start(["demo", "--serve"]);

/** Runs a command to its end, which must not be an error. A verdict's exit code is none. */
export function run(...args) {
  const done = spawnSync(process.env.DRIFTGATE, args, { cwd: home, env, encoding: "utf8" });
  assert.ok([0, 1, 3].includes(done.status), done.stderr);
  return done;
}

/** Writes a file below `home`, and returns its path. */
export function write(name, text) {
  const path = join(home, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

/** Posts one event of a run to the gate, and returns the decision. */
export async function tell(daemon, session, event, more = {}, token = "") {
  const headers = { "content-type": "application/json", authorization: `Bearer ${token}` };
  const body = JSON.stringify({ session_id: session, event, ...more });
  return (await (await fetch(`${daemon}/api/v1/gate`, { method: "POST", headers, body })).json()).decision;
}

/** The event of a call that reads a file. */
export const read = (path) => ({ type: "tool_call", call_id: path, tool: "read", arguments: { path } });

/** A page on which any script error, or any breach of the content policy, fails the test. */
export async function open(t, address, options = {}) {
  const context = await browser.newContext(options);
  const [page, faults] = [await context.newPage(), []];
  page.setDefaultTimeout(30_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  t.after(() => context.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(address);
  return page;
}

/** The text of the one element that fits, with its white space collapsed. */
export const text = async (page, selector) => (await page.locator(selector).innerText()).replace(/\s+/g, " ").trim();

/** The value and note of the headline figure with this label. */
export const stat = (page, label) => text(page, `.stat:has(dt:text-is("${label}")) dd`);

/** The cells of each row of the table with this name. */
export function rows(page, name) {
  const all = page.getByRole("region", { name, exact: true }).locator("tbody tr");
  return all.evaluateAll((found) => found.map((row) => [...row.cells].map((cell) => cell.textContent)));
}
