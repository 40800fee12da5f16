// Finding one's way through the dashboard, and its guards.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { PHONE, demo as startDemo, home, open, read, run, serve, tell, text } from "./support.js";

const MARKUP = `<img src=x onerror="document.title='run'"></title></svg><b id=planted>`;
const demo = await startDemo();
const incident = (await (await fetch(`${demo}/api/v1/check`)).json()).findings.find((finding) => finding.severity === "block");
const onset = incident.onset_session.slice(0, 8);
const firstBreach = incident.evidence.find(({ metric }) => metric === "read_edit_ratio").breaches[0];
const tip = new RegExp(`^${firstBreach.value.toFixed(2)}, usual 3\\.\\d In breach, by ${firstBreach.sigmas.toFixed(1)}σ ${onset}`);

test("from the overview to a cohort, and from a point of its chart to the session", async (t) => {
  const page = await open(t, demo);
  assert.deepEqual(await page.locator(".cohort .badge").allTextContents(), ["✕Degraded", "✓Healthy", "○Learning, 5 of 11"]);
  await page.getByRole("link", { name: "pi in demo-shop" }).click();
  await page.getByText("Change to model demo-model-2 on").waitFor();
  const breaches = page.locator("#metric-read_edit_ratio .point:has(.breach)");
  assert.equal(await breaches.count(), 4);
  await breaches.first().hover();
  assert.match(await text(page, "#tip"), tip);
  await breaches.first().click();
  await page.getByRole("heading", { name: `Session ${onset}` }).waitFor();
  await page.locator(".steps").getByText("Unread edit").first().waitFor();
  assert.match(await page.getByRole("row", { name: "Reads per edit" }).innerText(), new RegExp(`▼ ${firstBreach.value.toFixed(2)}\\s+3\\.\\d`));
});

test("a chart can be read and followed by keyboard", async (t) => {
  const page = await open(t, `${demo}/cohort?agent=pi&project=demo-shop`);
  await page.locator("#metric-read_edit_ratio .control").focus();
  for (const key of ["End", "ArrowLeft", "ArrowLeft", "ArrowLeft"]) await page.keyboard.press(key);
  assert.match(await text(page, "#tip"), tip);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: `Session ${onset}` }).waitFor();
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

test("on a phone, a tap shows a chart's value, and only its link leaves the page", async (t) => {
  const page = await open(t, `${demo}/cohort?agent=pi&project=demo-shop`, PHONE);
  await page.locator("#metric-read_edit_ratio .point:has(.breach)").first().tap();
  assert.match(await text(page, "#tip"), tip);
  assert.match(page.url(), /\/cohort\?/);
  await page.locator("#tip").getByRole("link", { name: "Open" }).tap();
  await page.getByRole("heading", { name: `Session ${onset}` }).waitFor();
});

test("a page past the end of a list is its last page", async (t) => {
  const page = await open(t, `${demo}/sessions?page=99`);
  assert.match(await text(page, ".pager"), /^51–94 of 94/);
  for (const path of ["/?page=99", "/findings?page=99&rules=99", "/diagnosis?page=99", "/spend?page=99", `/session?id=${onset}&page=99`, "/cohort?agent=pi&project=demo-shop&page=99&window=99"]) {
    assert.equal((await page.goto(demo + path)).status(), 200, path);
    assert.doesNotMatch(await text(page, "main"), /Past the end|fits these|no such step|has been judged/, path);
  }
});

test("markup in a file's name, a label, a model or a project stays text", async (t) => {
  const daemon = await serve("markup.db");
  for (const session of ["a", MARKUP]) {
    const events = [{ type: "model_call", model: session, cost_usd: 1 }, read(MARKUP), { type: "session_end" }];
    for (const event of events) await tell(daemon, session, event, { project: MARKUP, labels: { note: MARKUP } });
  }
  run("report", "--db", "markup.db", "--out", "report.html");
  const [id, project] = [encodeURIComponent(MARKUP), `project=${encodeURIComponent(MARKUP)}`];
  const pages = ["/", "/sessions", "/spend?by=model", `/cohort?agent=custom&${project}`, `/session?id=${id}`, `/finding?id=${id}`];
  for (const address of [...pages.map((path) => daemon + path), `file://${home}/report.html`]) {
    const page = await open(t, address);
    assert.ok((await page.locator("main").textContent()).includes(MARKUP), address);
    assert.equal(await page.locator("img, #planted").count(), 0, address);
    if (address.includes("/session?")) assert.match(await page.locator(".steps code").innerText(), /<img src=x/);
    if (address.includes("/cohort?")) assert.equal(await page.locator(".letter title").first().textContent(), `Change to model ${MARKUP}`);
  }
});

test("no page is wider than a phone, and the theme can be switched", async (t) => {
  const page = await open(t, demo, { ...PHONE, colorScheme: "light" });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.locator("#theme").click();
  for (const path of ["/", "/cohort?agent=pi&project=demo-shop", "/sessions", `/session?id=${onset}`, "/spend", "/spend?by=model", "/diagnosis", "/findings", `/finding?id=${incident.id}`, "/evaluations", "/account"]) {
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

// This changes the demo, so it comes last.
test("a new level is accepted, also with scripts off", async (t) => {
  const page = await open(t, `${demo}/findings`, { javaScriptEnabled: false });
  await page.getByRole("link", { name: "sigma" }).click();
  await page.getByLabel("Reason", { exact: true }).fill("The cheaper model is here to stay.");
  await page.getByRole("button", { name: "Accept the new level" }).click();
  await page.locator("h1").getByText("Accepted").waitFor();
  assert.equal((await (await fetch(`${demo}/api/v1/check`)).json()).verdict, "pass");
});
