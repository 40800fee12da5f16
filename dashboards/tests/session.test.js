// A session's page: its state, the halt, its figures and its steps.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { DAY, MINUTE, ingest, ingestUndated } from "./logs.js";
import { PHONE, open, read, rows, run, serve, stat, tell, text, write } from "./support.js";

const daemon = await serve("sessions.db");
const response = (call_id, model, more) => ({ type: "model_call", call_id, model, input_tokens: 100_000, output_tokens: 10_000, ...more });

test("a running session updates by itself, and is halted and resumed", async (t) => {
  const page = await open(t, daemon);
  await page.getByText("No session has arrived yet").waitFor();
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

test("a run that has no hooks is not offered a halt, and is never said to be stopped", async (t) => {
  ingest("sessions.db", [{ id: "unhooked", start: Date.now() - 2 * MINUTE }]);
  const page = await open(t, `${daemon}/session?id=unhooked`);
  assert.match(await text(page, "#halt"), /^This run cannot be stopped from here\..* driftgate setup pi --write/);
  assert.equal(await page.getByRole("button", { name: /halt/i }).count(), 0);

  run("halt", "unhooked", "--db", "sessions.db");
  await page.getByText("A halt is recorded, but the run may be going on.").waitFor();
  assert.match(await text(page, "h1"), /Running.*Halt recorded/);
  assert.doesNotMatch(await text(page, "main"), /Halted|stopped this run/);
  await page.goto(`${daemon}/?agent=pi`);
  assert.match(await text(page, "#halts"), /Halt recorded.*A person asked for it to stop/);
  assert.match(await stat(page, "In progress"), /with 0 halted/);
});

test("a run that only sends telemetry is offered a halt that it may not hear", async (t) => {
  const attributes = Object.entries({ "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search", "gen_ai.conversation.id": "traced" });
  const nanoseconds = `${Date.now() - MINUTE}000000`;
  const span = { traceId: "1".repeat(32), spanId: "2".repeat(16), name: "execute_tool search", startTimeUnixNano: nanoseconds, endTimeUnixNano: nanoseconds, attributes: attributes.map(([key, stringValue]) => ({ key, value: { stringValue } })) };
  const body = JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] });
  assert.ok((await fetch(`${daemon}/v1/traces`, { method: "POST", headers: { "content-type": "application/json" }, body })).ok);
  const page = await open(t, `${daemon}/session?id=traced`);
  assert.match(await text(page, "#halt"), /^A halt may not reach this run\..*only if it polls/);
  await page.getByRole("button", { name: "Record a halt" }).click();
  await page.locator("h1").getByText("Halt recorded").waitFor();
  assert.equal((await (await fetch(`${daemon}/api/v1/gate/traced`)).json()).decision, "halt");
});

for (const [name, options] of [["desk", {}], ["phone", PHONE]]) {
  test(`a second click on Halt leaves the run halted (${name})`, async (t) => {
    await tell(daemon, `twice-${name}`, read("a.rs"));
    const page = await open(t, `${daemon}/session?id=twice-${name}`, options);
    const { x, y, width, height } = await page.getByRole("button", { name: "Halt" }).boundingBox();
    await page.mouse.click(x + width / 2, y + height / 2);
    await page.getByRole("button", { name: "Resume" }).waitFor();
    await page.mouse.click(x + width / 2, y + height / 2);
    await sleep(500);
    assert.equal(await tell(daemon, `twice-${name}`, read("b.rs")), "halt");
  });
}

test("a run whose call has taken 35 minutes is quiet, can be halted, and still refreshes", async (t) => {
  const time = new Date(Date.now() - 35 * MINUTE).toISOString();
  await tell(daemon, "slow", { type: "tool_call", call_id: "c", tool: "bash", arguments: { command: "make all" }, time });
  const page = await open(t, daemon);
  assert.match(await text(page, "#running li:has-text('slow')"), /Quiet/);
  await page.getByRole("link", { name: "slow" }).click();
  assert.match(await text(page, "#quiet"), /^Its call of bash began 35 minutes ago, and has no result yet/);
  assert.ok(await page.getByRole("button", { name: "Halt" }).isEnabled());
  await tell(daemon, "slow", read("next.rs"));
  await page.locator("h1").getByText("Running").waitFor();
  await tell(daemon, "slow", { type: "session_end" });
  await page.locator("h1").getByText("Ended").waitFor();
});

test("the cost is split by model, subagent, kind of token and step", async (t) => {
  // The list prices for a million tokens in and out are $1 and $5 for Haiku, and $5 and $25 for Opus.
  const events = [
    response("r1", "claude-haiku-4-5"), read("a.rs"),
    response("r2", "claude-opus-4-5", { subagent_id: "s", cache_read_tokens: 100_000, output_tokens: 12_000 }), { ...read("b.rs"), subagent_id: "s" },
    { type: "session_end" },
  ];
  for (const event of events) await tell(daemon, "split", event);
  const page = await open(t, `${daemon}/session?id=split`);
  assert.match(await text(page, "#state p"), /claude-opus-4-5 \(85% of the cost\), claude-haiku-4-5 \(15% of the cost\)/);
  assert.match(await stat(page, "Cost"), /^\$1\.00/);
  assert.deepEqual(await rows(page, "Model"), [["claude-opus-4-5", "$0.85", "85%"], ["claude-haiku-4-5", "$0.15", "15%"]]);
  assert.deepEqual(await rows(page, "Subagent"), [["Subagent 1", "$0.85", "85%"], ["Main agent", "$0.15", "15%"]]);
  assert.deepEqual(await rows(page, "Kind of token"), [["Input", "$0.60", "60%"], ["Output", "$0.35", "35%"], ["Cache reads", "$0.050", "5%"]]);
  assert.deepEqual(await rows(page, "Dearest steps"), [["call 2 read", "$0.85", "85%"], ["call 1 read", "$0.15", "15%"]]);
});

test("a cost that is known only in part is a lower bound, with the reason", async (t) => {
  for (const event of [response("r1", "home-made"), read("a.rs"), response("r2", "home-made"), response("r3", "claude-haiku-4-5"), read("b.rs")]) {
    await tell(daemon, "partly", event);
  }
  const page = await open(t, `${daemon}/session?id=partly`);
  assert.match(await stat(page, "Cost"), /^≥\$0\.15/);
  assert.match(await text(page, "#reasons"), /The cost is a lower bound: no price for home-made/);
  assert.deepEqual((await rows(page, "Model"))[1], ["home-made", "–", "–"]);
});

test("failures in a log with no exit codes are a lower bound, with the reason", async (t) => {
  const failedEdit = ["edit 1:1\nx\nend_of_edit", "Your proposed edit has introduced new syntax error(s)."];
  ingestUndated("sessions.db", "bench-1", [failedEdit, failedEdit, failedEdit, ["python a.py", "fine"]]);
  const page = await open(t, `${daemon}/sessions?agent=swe-agent`);
  assert.match((await rows(page, "Sessions"))[0][1], /^~/);
  await page.locator("tbody a").click();
  assert.equal(await page.locator(".steps .badge.bad").count(), 3);
  assert.match(await stat(page, "Failed"), /^≥3/);
  assert.deepEqual(new Set(await page.locator(".steps time").allTextContents()), new Set(["–"]));
  assert.match(await text(page, "#reasons"), /no times.*failures is a lower bound: the log does not say how some commands ended/);
});

test("an edit through the shell names its program, and no list names a file twice", async (t) => {
  const calls = [["bash", { command: "cd /repo/app && sed -i s/a/b/ a/mod.rs b/mod.rs && sed -i s/c/d/ a/mod.rs" }]];
  ingest("sessions.db", [{ id: "shell-edit", start: Date.now() - 3 * DAY, calls }]);
  const page = await open(t, `${daemon}/session?id=shell-edit`);
  assert.equal(await text(page, ".steps code"), "sed → a/mod.rs, b/mod.rs");
  await page.goto(`${daemon}/sessions`);
  assert.equal(await text(page, "tr:has-text('shell-edit') .work"), "mod.rs");
});

test("a live list of steps grows past 200 rows, and keeps those that it shows", async (t) => {
  for (let at = 1; at <= 199; at++) await tell(daemon, "long", read(`file-${at}.rs`));
  const page = await open(t, `${daemon}/session?id=long`);
  await page.getByText("file-150.rs").scrollIntoViewIfNeeded();
  const before = await page.getByText("file-150.rs").boundingBox();
  // A first cost adds a curve and tables above the list.
  await tell(daemon, "long", response("r1", "claude-haiku-4-5"));
  for (let at = 200; at <= 203; at++) await tell(daemon, "long", read(`file-${at}.rs`));
  await page.getByText("file-203.rs").waitFor();
  assert.equal(await page.locator(".steps > li").count(), 203);
  assert.ok(Math.abs((await page.getByText("file-150.rs").boundingBox()).y - before.y) <= 1);
  await page.reload();
  await page.getByRole("link", { name: "3 earlier steps" }).click();
  await page.getByText("file-1.rs").waitFor();
});

test("a broken assertion marks its step", async (t) => {
  const config = write("assertions.toml", "[[assertions]]\nname = 'never pack'\ntype = 'tool-not-used'\ncommand = 'make pack'");
  ingest("assertions.db", [{ id: "packs", start: Date.now() - 3 * DAY }], "--config", config);
  const page = await open(t, `${await serve("assertions.db", {}, ["--config", config])}/session?id=packs`);
  assert.equal(await text(page, ".broken"), "The assertion never pack is broken: call 21.");
  await page.locator(".broken a").click();
  assert.match(await text(page, ".steps > :target"), /make pack.*Breaks an assertion.*never pack/);
  assert.equal(await page.getByText("Breaks an assertion", { exact: false }).locator("visible=true").count(), 1);
});
