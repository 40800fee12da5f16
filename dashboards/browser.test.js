// The dashboard in a real Chromium. DRIFTGATE names the binary, and CHROMIUM the browser if that is not on PATH.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

const MARKUP = `<img src=x onerror="document.title='run'"></title></svg><b id=planted>`;
const home = mkdtempSync(join(tmpdir(), "driftgate-browser-"));
const env = { HOME: home, TMPDIR: home };
const children = [];
let browser, demo;

async function start(args, more = {}) {
  const child = spawn(process.env.DRIFTGATE, args, { cwd: home, env: { ...env, ...more }, stdio: ["ignore", "ignore", "pipe"] });
  children.push(child);
  return new Promise((resolve, reject) => {
    child.on("exit", () => reject(new Error("the daemon has stopped")));
    createInterface(child.stderr).on("line", (line) => line.includes("the dashboard is at") && resolve(line.match(/(http\S+)\/$/)[1]));
  });
}

const serve = (store, more) => start(["serve", "--no-watch", "--http", "0", "--grpc", "0", "--db", store], more);

async function tell(daemon, session, event, more = {}, token = "") {
  const headers = { "content-type": "application/json", authorization: `Bearer ${token}` };
  const body = JSON.stringify({ session_id: session, event, ...more });
  return (await (await fetch(`${daemon}/api/v1/gate`, { method: "POST", headers, body })).json()).decision;
}

const read = (path) => ({ type: "tool_call", call_id: path, tool: "read", arguments: { path } });

/** A page on which any script error, or any breach of the content policy, fails the test. */
async function open(t, address, options = {}) {
  const context = await browser.newContext(options);
  const [page, faults] = [await context.newPage(), []];
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  t.after(() => context.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(address);
  return page;
}

before(async () => {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath, env });
  demo = await start(["demo", "--serve"]);
});

after(async () => {
  await browser?.close();
  await Promise.all(children.map((child) => child.kill() && once(child, "exit")));
  rmSync(home, { recursive: true, maxRetries: 5 });
});

test("from the overview to a cohort, and from a point of its chart to the session", async (t) => {
  const page = await open(t, demo);
  assert.deepEqual(await page.locator(".cohort .badge").allTextContents(), ["✕Degraded", "✓Healthy", "○Learning, 5 of 8"]);
  await page.getByRole("link", { name: "pi in demo-shop" }).click();
  await page.getByText("Model demo-model-2 from").waitFor();
  const breaches = page.locator("#metric-read_edit_ratio .point:has(.breach)");
  assert.equal(await breaches.count(), 4);
  await breaches.first().hover();
  assert.match(await page.locator("#tip").innerText(), /^0\.67, usual 3\.6\nIn breach, by 9\.0σ\n43e9ef7a/);
  await breaches.first().click();
  await page.getByRole("heading", { name: "Session 43e9ef7a" }).waitFor();
  await page.locator(".steps").getByText("Unread edit").first().waitFor();
  assert.match(await page.getByRole("row", { name: "Reads per edit" }).innerText(), /▼ 0\.67\s+3\.6/);
});

test("a chart can be read and followed by keyboard", async (t) => {
  const page = await open(t, `${demo}/cohort?agent=pi&project=demo-shop`);
  await page.locator("#metric-read_edit_ratio .control").focus();
  for (const key of ["End", "ArrowLeft", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  assert.match(await page.locator("#tip").innerText(), /43e9ef7a/);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "Session 43e9ef7a" }).waitFor();
});

test("filters, order and page are in the address", async (t) => {
  const page = await open(t, `${demo}/sessions`);
  await page.getByRole("link", { name: "Cost" }).click();
  await page.getByRole("link", { name: "Next" }).click();
  await page.getByText("51–94 of 94").waitFor();
  await page.getByRole("combobox", { name: "Project" }).selectOption("demo-docs");
  await page.getByRole("button", { name: "Apply" }).click();
  await page.waitForURL(/sort=-cost.*project=demo-docs/);
  const again = await open(t, page.url());
  const costs = (await again.locator("td:last-child").allTextContents()).map((cost) => Number(cost.slice(1)));
  assert.deepEqual([costs.length, costs], [5, costs.toSorted((a, b) => b - a)]);
});

test("a running session updates by itself, and is halted and resumed", async (t) => {
  const daemon = await serve("live.db");
  const page = await open(t, daemon);
  await page.getByText("driftgate setup claude-code --write").waitFor();
  await tell(daemon, "run-1", read("first.rs"));
  await page.getByRole("link", { name: "run-1" }).click();
  await page.getByText("first.rs").waitFor();
  await tell(daemon, "run-1", read("second.rs"));
  await page.getByText("second.rs").waitFor();

  await page.getByRole("button", { name: "Halt" }).click();
  await page.locator("h1").getByText("Halted").waitFor();
  assert.equal(await tell(daemon, "run-1", read("third.rs")), "halt");
  await page.getByRole("button", { name: "Resume" }).click();
  await page.locator("h1").getByText("Running").waitFor();
  assert.equal(await tell(daemon, "run-1", read("fourth.rs")), "continue");
});

test("markup in a file's name, a label, a model or a project stays text", async (t) => {
  const daemon = await serve("markup.db");
  for (const session of ["a", MARKUP]) {
    const events = [{ type: "model_call", model: session, cost_usd: 1 }, read(MARKUP), { type: "session_end" }];
    for (const event of events) await tell(daemon, session, event, { project: MARKUP, labels: { note: MARKUP } });
  }
  execFileSync(process.env.DRIFTGATE, ["report", "--db", "markup.db", "--out", "report.html"], { cwd: home, env });
  const [id, project] = [encodeURIComponent(MARKUP), `project=${encodeURIComponent(MARKUP)}`];
  const pages = ["/", "/sessions", `/cohort?agent=custom&${project}`, `/session?id=${id}`, `/finding?id=${id}`];
  for (const address of [...pages.map((path) => daemon + path), `file://${home}/report.html`]) {
    const page = await open(t, address);
    assert.ok((await page.locator("main").textContent()).includes(MARKUP), address);
    assert.equal(await page.locator("img, #planted").count(), 0, address);
    if (address.includes("/session?")) assert.match(await page.locator(".steps code").innerText(), /<img src=x/);
    if (address.includes("/cohort?")) assert.equal(await page.locator(".letter title").first().textContent(), `Model ${MARKUP}`);
  }
});

test("no page is wider than a phone, and the theme can be switched", async (t) => {
  const page = await open(t, demo, { viewport: { width: 360, height: 740 }, colorScheme: "light" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.locator("#theme").click();
  for (const path of ["/", "/cohort?agent=pi&project=demo-shop", "/sessions", "/session?id=43e9", "/findings", "/finding?id=5a37", "/evaluations"]) {
    assert.equal((await page.goto(demo + path)).status(), 200, path);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, path);
    assert.notEqual(await background(), light);
  }
});

test("another site can link to a page, and cannot send its forms", async (t) => {
  const form = `<a href="${demo}/findings">look</a><form method=post action="${demo}/actions/halt"><button name=id value=7a11>go</button></form>`;
  const other = createServer((_, reply) => reply.setHeader("content-type", "text/html").end(form)).listen(0, "127.0.0.1");
  await once(other, "listening");
  t.after(() => other.close());
  const page = await open(t, `http://127.0.0.1:${other.address().port}`);
  await page.getByRole("link").click();
  await page.getByRole("heading", { name: "Calibration" }).waitFor();
  await page.goBack();
  await page.getByRole("button").click();
  await page.getByText("other sites' pages are refused").waitFor();
  assert.equal((await (await fetch(`${demo}/api/v1/gate/7a11e5ce-0000-4000-8000-000000000000`)).json()).decision, "continue");
});

test("with a token, a page needs a sign-in, and an action needs the token itself", async (t) => {
  const daemon = await serve("token.db", { DRIFTGATE_TOKEN: "sesame" });
  await tell(daemon, "run-1", read("a.rs"), {}, "sesame");
  const page = await open(t, `${daemon}/session?id=run-1`);
  for (const [token, then] of [["wrong", "not a token of this daemon"], ["sesame", "a.rs"]]) {
    await page.getByLabel("Token").fill(token);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByText(then).waitFor();
  }
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  assert.ok(await tab.getByLabel("Token").isVisible());
  await page.bringToFront();
  await page.getByRole("button", { name: "Halt" }).click();
  await page.locator("h1").getByText("Halted").waitFor();
});

// These change the demo, so they come last.
test("a new level is accepted, also with scripts off", async (t) => {
  const page = await open(t, `${demo}/findings`, { javaScriptEnabled: false });
  await page.getByRole("link", { name: "sigma" }).click();
  await page.getByLabel("Reason").fill("The cheaper model is here to stay.");
  await page.getByRole("button", { name: "Accept the new level" }).click();
  await page.locator("h1").getByText("Accepted").waitFor();
  assert.equal((await (await fetch(`${demo}/api/v1/check`)).json()).verdict, "pass");
});

test("a finding is ruled on, and a refusal is shown beside what was typed", async (t) => {
  const page = await open(t, `${demo}/findings`);
  await page.getByRole("link", { name: "sigma" }).click();
  await page.getByLabel("Your name").fill("maintainer");
  for (const [because, then] of [["It looks fine", "cites nothing"], ["Session 43e9ef7a was a trial.", "Ruled wrong"]]) {
    await page.getByLabel("Because").fill(because);
    await page.locator("select[name=ruling]").selectOption("wrong");
    await page.getByRole("button", { name: "Record the ruling" }).click();
    await page.locator(".problem, h1").getByText(then).waitFor();
  }
  await page.getByRole("link", { name: "Findings" }).click();
  assert.match(await page.locator("#calibration").getByRole("row", { name: "sigma" }).innerText(), /1\s+0\s+1\s+0/);
});
