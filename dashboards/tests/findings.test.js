// Reading a finding, and ruling on it.
import assert from "node:assert/strict";
import { test } from "node:test";

import { DAY, daily, ingest, work } from "./logs.js";
import { demo as startDemo, open, rows, serve, text, write } from "./support.js";

const demo = await startDemo();
const get = async (path) => (await fetch(`${demo}/api/v1/${path}`)).json();

async function rule(page, name, reason) {
  await page.getByLabel("Your name").fill(name);
  await page.getByLabel("Your reason").fill(reason);
  await page.locator("select[name=ruling]").selectOption("wrong");
  await page.getByRole("button", { name: "Record the ruling" }).click();
}

test("the rules, σ and the rubric are explained", async (t) => {
  const page = await open(t, `${demo}/findings`);
  assert.match(await text(page, "#rules"), /sigma: A metric is more than 2σ past its baseline.*σ \(sigma\) is/);
  assert.match(await text(page, "#calibration"), /A rubric is a fingerprint/);
  await page.getByRole("link", { name: "sigma" }).click();
  assert.match(await text(page, "#rule"), /sigma: A metric is more than 2σ.*joint saw the same incident.*Several signs.*A rubric is/);
});

test("a filter by model chooses among the ledger's findings", async (t) => {
  const page = await open(t, `${demo}/findings?model=demo-model-2`);
  assert.deepEqual(await page.locator("td.rule b").allTextContents(), ["repeated-failure", "sigma"]);
  await page.getByRole("link", { name: "sigma" }).click();
  await page.getByRole("heading", { name: "Evidence" }).waitFor();
});

test("a form's errors are in its own words, beside what was typed", async (t) => {
  const page = await open(t, `${demo}/findings`);
  await page.getByRole("link", { name: "sigma" }).click();
  for (const [name, reason, problem] of [[" ", "a.rs:1", "Enter your name."], ["maintainer", " ", "Give the reason for your ruling."], ["maintainer", "It looks fine", "Your reason cites nothing"]]) {
    await rule(page, name, reason);
    await page.locator(".problem").getByText(problem).waitFor();
    assert.equal(await page.getByLabel("Your reason").inputValue(), reason);
  }
});

test("one ruling covers an incident, whichever detectors saw it", async (t) => {
  const blocking = (await get("check")).findings.filter((finding) => finding.severity === "block");
  assert.ok(blocking.length === 1 && blocking[0].detectors.length > 1);
  const page = await open(t, `${demo}/finding?id=${blocking[0].id}`);
  await rule(page, "maintainer", `Session ${blocking[0].onset_session} was a trial.`);
  await page.locator("h1").getByText("Ruled wrong").waitFor();
  assert.equal((await get("check")).verdict, "pass");
  await page.getByRole("link", { name: "Findings" }).click();
  await page.locator("#calibration").waitFor();
  assert.deepEqual((await rows(page, "Calibration")).find(([name]) => name === "sigma").slice(2, 6), ["1", "0", "1", "0"]);
});

test("a finding names another that still blocks its cohort", async (t) => {
  ingest("two.db", daily(35, Date.now() - 36 * DAY, (at) => ({ calls: work(at >= 30) })));
  const config = write("two.toml", "[[assertions]]\ntype = 'read-before-edit'");
  const page = await open(t, `${await serve("two.db", {}, ["--config", config])}/findings`);
  await page.locator("td.rule a", { hasNotText: "assertion" }).first().click();
  await rule(page, "maintainer", "See src/1.rs:1.");
  await page.locator("h1").getByText("Ruled wrong").waitFor();
  assert.match(await text(page, "#others"), /the cohort stays degraded by the assertion finding/);
  await page.locator("#others a").first().click();
  await page.getByText("was edited without being read").waitFor();
});

test("a halt that is ruled wrong is said to stand, with an offer to resume", async (t) => {
  const standing = async () => (await get("gate/d3adb33f-0000-4000-8000-000000000000")).decision;
  const page = await open(t, `${demo}/findings`);
  await page.getByRole("link", { name: "repeated-failure" }).click();
  await rule(page, "maintainer", "See call 3: the test was flaky.");
  await page.getByText("The finding is ruled wrong, but session d3adb33f is still halted.").waitFor();
  assert.equal(await standing(), "halt");
  await page.getByRole("button", { name: "Resume" }).click();
  await page.locator("#halt").waitFor({ state: "detached" });
  assert.equal(await standing(), "continue");
});
