// The Evaluations page: one suite at a time, in the chosen range, with every case.
import assert from "node:assert/strict";
import { test } from "node:test";

import { PHONE, demo, open, rows, run, serve, text, write } from "./support.js";

/** Runs a suite of twenty tasks, each of which passes if the shell's test holds. */
function runSuite(name, passes, ...options) {
  const tasks = Array.from({ length: 20 }, (_, at) => `[[tasks]]\nname = "task-${at}"`);
  const file = write(`${name}.toml`, [`agent = ":"\nparallel = 2\ngrader = '${passes}'`, ...tasks].join("\n"));
  run("suite", "run", file, "--db", "suites.db", ...options);
}

runSuite("hard", "false", "--arm", "old");
runSuite("easy", "true", "--arm", "old");
runSuite("easy", "true", "--arm", "new");
for (const arm of ["good", "bad"]) runSuite("other", "[ $DRIFTGATE_ARM = good ]", "--arm", arm);
const daemon = await serve("suites.db");

test("two suites that share an arm's name are not pooled", async (t) => {
  const page = await open(t, `${daemon}/evaluations?base=old&candidate=new`);
  assert.match(await text(page, ".verdict"), /pass rate on easy.*Indistinguishable \+0\.0 points/);
  await page.getByRole("combobox", { name: "Suite" }).selectOption("hard");
  await Promise.all([page.waitForEvent("load"), page.getByRole("button", { name: "Apply" }).first().click()]);
  assert.match(await text(page, "#compare .notice"), /new has no outcomes in the suite hard/);
  assert.equal((await rows(page, "Suite runs")).length, 1);
});

test("every case that got worse is listed, and a run's reasons can be read in full on a phone", async (t) => {
  const page = await open(t, `${daemon}/evaluations`, PHONE);
  assert.match(await text(page, ".verdict h3"), /on other.*Revert/);
  const cases = await rows(page, "Cases of the two arms");
  assert.deepEqual([cases.length, cases[0]], [20, ["task-0", "100% of 1", "0% of 1", "−100"]]);
  await page.locator("#list summary").first().click();
  assert.match(await text(page, "#list details[open]"), /is below 95%.*Worse: task-0.* and 12 more\.$/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});

test("arms that ran in turn are shown in their roles", async (t) => {
  runSuite("other", "[ $DRIFTGATE_ARM = good ]", "--arm", "worse", "--against", "good");
  const page = await open(t, `${daemon}/evaluations`);
  assert.match(await text(page, ".verdict"), /Revert.*The arms ran in turn.*The answer is known/);
  assert.match((await rows(page, "Suite runs")).flat().join("|"), /worse in turn with good\|other\|0%\|.Revert/);
});

test("a range with no outcomes gives no verdict", async (t) => {
  const page = await open(t, `${await demo()}/evaluations`);
  assert.match(await text(page, "#compare"), /Base demo-model-1.*Candidate demo-model-2.*Revert/);
  await page.goto(`${page.url()}?since=12h`);
  assert.match(await text(page, "#compare .notice"), /has no outcomes in this range/);
  assert.equal(await page.locator(".verdict").count(), 0);
});
