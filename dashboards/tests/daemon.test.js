// Signing in and out, the first page of an empty daemon, and what a page says when the daemon fails it.
import assert from "node:assert/strict";
import { test } from "node:test";

import { daemons, open, read, run, serve, start, stop, tell, text, write } from "./support.js";

function makeToken(name, scope) {
  const { stdout, stderr } = run("token", name, "--scope", scope);
  return { entry: stdout, token: stderr.trim().split("\n").at(-1) };
}

const [viewer, lead] = [makeToken("viewer", "read"), makeToken("lead", "admin")];
const both = write("both.toml", viewer.entry + lead.entry);
const daemon = await serve("team.db", {}, ["--config", both]);

async function signIn(page, token, button = "Sign in") {
  await page.getByLabel("Token").fill(token);
  await page.getByRole("button", { name: button }).click();
}

test("a reader sees their scope, and can give an admin's token for an action", async (t) => {
  await tell(daemon, "run-1", read("a.rs"), {}, lead.token);
  const page = await open(t, `${daemon}/session?id=run-1`);
  await signIn(page, "wrong");
  await page.getByText("not a token of this daemon").waitFor();
  await signIn(page, viewer.token);
  assert.equal(await text(page, "#account"), "viewer · read");
  for (const [token, then] of [[viewer.token, "needs a token with the scope admin"], [lead.token, "A person stopped this run"]]) {
    await page.getByLabel("Admin token").fill(token);
    await page.getByRole("button", { name: "Halt" }).click();
    await page.getByText(then).first().waitFor();
  }
  assert.equal(await text(page, "#account"), "lead · admin");

  // The cookie alone cannot act, so another tab is asked for the token, and this one is not.
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  assert.ok(await tab.getByLabel("Admin token").isVisible());
  await page.bringToFront();
  await page.getByRole("button", { name: "Resume" }).click();
  await page.locator("h1").getByText("Running").waitFor();
});

test("the token can be changed, and signing out leaves none in any tab", async (t) => {
  const page = await open(t, `${daemon}/account`);
  await signIn(page, viewer.token);
  await page.getByText("You are signed in as viewer, with the scope read.").waitFor();
  await signIn(page, lead.token, "Change token");
  await page.getByText("You are signed in as lead, with the scope admin.").waitFor();
  assert.equal((await page.context().cookies()).length, 1);

  const tab = await page.context().newPage();
  await tab.goto(`${daemon}/account`);
  await tab.getByRole("button", { name: "Sign out" }).click();
  for (const each of [tab, page]) {
    await each.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal(await each.evaluate(() => sessionStorage.length), 0);
  }
  assert.deepEqual(await page.context().cookies(), []);
});

test("a live page says that its token was revoked", async (t) => {
  const before = await serve("revoked.db", {}, ["--config", both]);
  const page = await open(t, before);
  await signIn(page, viewer.token);
  await page.locator("#welcome").waitFor();
  await stop(before);
  await page.getByText("The daemon cannot be reached.").waitFor();
  const config = write("lead.toml", lead.entry);
  await start(["serve", "--no-watch", "--http", new URL(before).port, "--grpc", "0", "--db", "revoked.db", "--config", config]);
  await page.getByText("no longer takes this browser's token").waitFor();
  await page.locator("#offline").getByRole("link", { name: "Sign in" }).click();
  await page.getByLabel("Token").waitFor();
});

test("a live page says that the daemon hangs, and then that it no longer does", async (t) => {
  const hanging = await serve("hanging.db");
  const page = await open(t, hanging);
  daemons.get(hanging).kill("SIGSTOP");
  await page.getByText("The daemon has not answered in 10 seconds.").waitFor();
  daemons.get(hanging).kill("SIGCONT");
  await page.locator("#offline").waitFor({ state: "hidden" });
});

test("an empty daemon says that it reads sessions only if it does", async (t) => {
  const blind = await serve("blind.db");
  const page = await open(t, blind);
  assert.ok((await text(page, "main")).includes(`driftgate ingest --server ${blind}`));
  assert.doesNotMatch(await text(page, "main"), /as they are written/);
  await page.goto(await start(["serve", "--http", "0", "--grpc", "0", "--db", "watching.db"]));
  assert.match(await text(page, "main"), /as they are written/);
});
