// A cohort's page says what `check` says.
import assert from "node:assert/strict";
import { test } from "node:test";

import { DAY, daily, ingest, work } from "./logs.js";
import { open, run, serve, text } from "./support.js";

const lately = (days) => Date.now() - (days + 1) * DAY;
ingest("cohorts.db", [
  ...daily(12, lately(12), (at) => ({ project: "mixed", model: [3, 7].includes(at) ? "model-b" : "model-a" })),
  ...daily(20, lately(20), (at) => ({ project: "hidden", thinks: at < 15 })),
  ...daily(36, "2020-01-01T10:00Z", (at) => ({ project: "fell", calls: work(at >= 31) })),
  ...daily(15, "2020-01-01T10:00Z", () => ({ project: "retired" })),
  ...daily(9, lately(9), () => ({ project: "young" })),
]);
const daemon = await serve("cohorts.db");
const cohort = (t, project, more = "") => open(t, `${daemon}/cohort?agent=pi&project=${project}${more}`);
const check = (project, ...options) => run("check", "--db", "cohorts.db", "--project", project, ...options).stdout;

test("each point names its own model, also after a return to an earlier one", async (t) => {
  const page = await cohort(t, "mixed");
  const tips = await page.locator("#metric-read_edit_ratio .point title").allTextContents();
  assert.equal(tips.map((tip) => tip.match(/model-(.)$/)[1]).join(""), "aaabaaabaaaa");
  const strip = await page.locator("#metric-read_edit_ratio .models rect").evaluateAll((all) => all.map((it) => it.getAttribute("class")));
  assert.deepEqual(strip, ["model-0", "model-1", "model-0", "model-1", "model-0"]);
  assert.match(await text(page, ".legend.setup"), /^model-a in 10 sessions model-b in 2 sessions A Change to model model-b on /);
});

test("a metric that is no longer judged is named, with the reason that check gives", async (t) => {
  const why = check("hidden").match(/Not judged: thinking_depth (.*)/)[1];
  const page = await cohort(t, "hidden");
  assert.match(await text(page, "main > .head"), /Healthy, .* Not judged: thinking depth/);
  assert.ok((await text(page, ".remarks")).includes(`Not judged: Thinking depth ${why}`));
  await page.goto(`${daemon}/?project=hidden`);
  assert.match(await text(page, ".cohort p"), /Not judged: thinking depth/);
});

test("with an end date, the verdict is the one that stood then", async (t) => {
  assert.match(check("fell", "--until", "2020-01-31"), /Verdict: PASS/);
  const page = await cohort(t, "fell");
  assert.match(await text(page, "main > .head"), /Degraded Since Feb 1, 2020/);
  for (const path of ["/cohort?agent=pi&project=fell&until=2020-01-31", "/?project=fell&until=2020-01-31"]) {
    await page.goto(daemon + path);
    assert.match(await text(page, "#as-of"), /as they stood on Jan 31, 2020/);
    assert.match(await text(page, path.startsWith("/?") ? ".cohort h3" : "h1"), /Healthy/);
    assert.doesNotMatch(await text(page, "main"), /Feb \d/);
  }
  await page.goto(`${daemon}/cohort?agent=pi&project=fell&until=2019-12-01`);
  assert.equal(await text(page, ".empty"), "It has no session up to Dec 1, 2019.");
});

test("a cohort that is too old for check to pass is not called healthy", async (t) => {
  assert.match(check("retired"), /too old to pass[^]*Verdict: UNDECIDED/);
  assert.match(await text(await cohort(t, "retired"), "main > .head"), /Undecided, too old.*over 14 days old/);
});

test("a cohort that is learning counts up to its first verdict", async (t) => {
  assert.match(check("young"), /Needs 2 more sessions/);
  assert.match(await text(await cohort(t, "young"), "main > .head"), /Learning, 9 of 11 Needs 2 more sessions/);
});
