// The overview's filters and range, and spend as a chart and as figures.
import assert from "node:assert/strict";
import { test } from "node:test";

import { ingest, ingestUndated, work } from "./logs.js";
import { home, open, rows, run, serve, stat, text } from "./support.js";

// Each session has ten responses. 2 March 2020 was a Monday.
const calls = work().slice(0, 10);
ingest("spend.db", [
  { id: "a1", project: "shop", start: "2020-03-02T10:00Z", cost: 1, calls },
  { id: "a2", project: "shop", start: "2020-03-05T10:00Z", cost: 2, calls },
  { id: "a3", project: "shop", start: "2020-03-10T10:00Z", cost: null, model: "model-c", calls },
  { id: "a4", project: "shop", start: "2020-03-17T10:00Z", cost: null, model: "model-c", calls },
  { id: "a5", project: "shop", start: "2020-03-18T10:00Z", cost: 0.5, calls },
]);
ingest("spend.db", [{ id: "b1", project: "docs", start: "2020-09-01T10:00Z", cost: 0.1, model: "model-b", calls }], "--label", "team=web");
const daemon = await serve("spend.db");

async function apply(page) {
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Apply" }).click()]);
}

test("the overview applies the model and the label, and has a control for each", async (t) => {
  const page = await open(t, `${daemon}/?since=all&model=model-b`);
  assert.equal(await stat(page, "Spend"), "$1.00 in 1 session of all time");
  assert.deepEqual(await page.locator(".cohort h3 a").allTextContents(), ["pi in docs"]);
  await page.getByRole("combobox", { name: "Model" }).selectOption("model-a");
  await apply(page);
  assert.match(await stat(page, "Spend"), /^\$35\.00 in 3 sessions/);
  await page.getByRole("link", { name: "Clear" }).click();
  await page.getByLabel("Label").fill("team=web");
  await apply(page);
  assert.match(await stat(page, "Spend"), /^\$1\.00 in 1 session/);
  assert.deepEqual(await page.locator(".cohort h3 a").allTextContents(), ["pi in docs"]);
});

test("each page that lists sessions has a control for every filter", async (t) => {
  const filters = { agent: "pi", project: "docs", model: "model-*", label: "team=web", since: "2020-01-01", until: "2020-12-31" };
  const page = await open(t, daemon);
  for (const path of ["/", "/sessions", "/spend", "/diagnosis", "/findings"]) {
    await page.goto(`${daemon}${path}?${new URLSearchParams(filters)}`);
    const shown = await page.locator(".filters :is(select, input):visible").evaluateAll((all) => all.filter((it) => it.value).map((it) => [it.name, it.value]));
    assert.deepEqual(Object.fromEntries(shown), filters, path);
  }
});

test("a bar names its range, an unknown cost as unknown, and a lower bound as one", async (t) => {
  const page = await open(t, daemon);
  const tips = [];
  for (let at = 0; at < 4; at++) {
    await page.locator("#spend .point").nth(at).hover();
    tips.push(await text(page, "#tip"));
  }
  assert.deepEqual(tips, [
    "$30.00 Mar 2 – Mar 8, 2020 2 sessions",
    "Unknown Mar 9 – Mar 15, 2020 1 session of unknown cost",
    "≥$5.00 Mar 16 – Mar 22, 2020 2 sessions, 1 of unknown cost",
    "No session Mar 23 – Mar 29, 2020",
  ]);
});

test("the range does not move with the project, and its dates are named", async (t) => {
  const page = await open(t, daemon);
  assert.equal(await stat(page, "Spend"), "≥$36.00 in 6 sessions of all time");
  await page.getByRole("combobox", { name: "Project" }).selectOption("shop");
  await apply(page);
  assert.equal(await stat(page, "Spend"), "≥$35.00 in 5 sessions of all time");
  await page.getByLabel("From").fill("2020-03-03");
  await page.getByLabel("Until").fill("2020-03-05");
  await apply(page);
  assert.equal(await stat(page, "Spend"), "$20.00 in 1 session from Mar 3, 2020 to Mar 5, 2020");
  await page.getByRole("combobox", { name: "Range" }).selectOption("Last 7 days");
  await apply(page);
  assert.match(await stat(page, "Spend"), /in 0 sessions since \w+ \d+/);
  await page.goto(`${daemon}/diagnosis`);
  assert.match(await stat(page, "Estimated waste"), /of ≥\$36\.00 spent/);
});

test("spend is read by day, week, model and project, and leads to its sessions", async (t) => {
  const page = await open(t, `${daemon}/spend`);
  const by = async (name) => {
    await Promise.all([page.waitForEvent("load"), page.locator(".tabs").getByRole("link", { name }).click()]);
    return (await rows(page, "Spend")).map((cells) => `${cells[0]}: ${cells[4]}`);
  };
  assert.deepEqual(await by("Model"), ["model-a: $35.00", "model-b: $1.00", "model-c: –", "Total: ≥$36.00"]);
  assert.deepEqual(await by("Project"), ["shop: ≥$35.00", "docs: $1.00", "Total: ≥$36.00"]);
  assert.deepEqual((await by("Day")).slice(0, 3), ["Sep 1, 2020: $1.00", "Mar 18, 2020: $5.00", "Mar 17, 2020: –"]);
  assert.deepEqual((await by("Week")).slice(1, 4), ["Mar 16 – Mar 22, 2020: ≥$5.00", "Mar 9 – Mar 15, 2020: –", "Mar 2 – Mar 8, 2020: $30.00"]);
  await page.locator("tbody").getByRole("link", { name: "Mar 16 – Mar 22, 2020" }).click();
  assert.equal(await text(page, "#total"), "≥$5.00 in 2 sessions, 1 of unknown cost, from Mar 16, 2020 to Mar 22, 2020");
  await page.goto(`${daemon}/spend?by=week&since=2020-03-04&until=2020-03-06`);
  assert.deepEqual((await rows(page, "Spend"))[0].slice(0, 2), ["Mar 4 – Mar 6, 2020", "1"]);
});

// These add to the store, so they come last.
test("a log with no times hides no cohort, and the report says which it has", async (t) => {
  ingestUndated("spend.db", "bench-1", [["python a.py", "fine"]]);
  const page = await open(t, daemon);
  assert.equal(await page.locator(".cohort").count(), 3);
  assert.match(await stat(page, "Spend"), /^≥\$36\.00/);
  for (const [options, scope] of [[[], /every cohort in the store, 3 in all/], [["--since", "2020-06-01"], /lists 2 cohorts, and leaves out 1 with no session since Jun 1, 2020/]]) {
    run("report", "--db", "spend.db", "--out", "report.html", ...options);
    await page.goto(`file://${home}/report.html`);
    assert.match(await text(page, "main > .head"), scope);
  }
});

test("the tab's title and the list of projects follow the store", async (t) => {
  const page = await open(t, daemon);
  assert.equal(await page.title(), "Overview · driftgate");
  await page.getByRole("combobox", { name: "Project" }).selectOption("docs");
  const session = (at) => ({ id: `new-${at}`, project: "fresh", start: Date.now() - (40 - at) * 6 * 3_600_000, calls: work(at >= 30) });
  ingest("spend.db", Array.from({ length: 35 }, (_, at) => session(at)));
  await page.locator("option", { hasText: "fresh" }).waitFor({ state: "attached" });
  await page.locator(".cohort.bad").waitFor();
  assert.equal(await page.title(), "1 degraded · driftgate");
  assert.equal(await page.getByRole("combobox", { name: "Project" }).inputValue(), "docs");
});
