// SERVER is `viewcount demo`, and OUTPUT the file that holds what it printed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { examples } from "../../web/assets/playground/examples.js";
import { newPage } from "./support/browser.js";
import { rows } from "./support/dashboard.js";
import { call, env, eventually, newEpisode } from "./support/server.js";
import { publish, scriptTag } from "./support/site.js";

const server = env("SERVER");
let output = "";
while (!(output = readFileSync(env("OUTPUT"), "utf8")).includes("Ctrl-C")) await sleep(100); // generating its traffic takes a while
const [, creatorLink] = output.match(/\S+#token=\S+/g);
const [, adminToken] = /Bearer (.*)"/.exec(output);

test("the creator's link opens their titles, and the server keeps the others' history from them", async (t) => {
  const page = await newPage(t);
  await page.goto(creatorLink);
  await page.getByRole("heading", { name: "Han Areum" }).waitFor();
  await eventually(async () => (await rows(page, "All titles")).map(([title]) => title === "moon-diner").sort(), [false, false, false, true]);
  await assert.rejects(call(server, examples.History.replace("moon-diner", "The Clockwork Heiress"), {}, creatorLink.split("=")[1]), /out of scope/);
});

test("the playground's examples find the demo's figures", async () => {
  const ask = (name) => call(server, examples[name], { newKey: name }, adminToken);
  assert.ok((await ask("Read")).episodes.every(({ viewCount }) => viewCount > 0));
  assert.ok((await ask("Count")).incrementView.episode.viewCount > 1);
  assert.ok((await ask("Breakdown")).content.breakdown.some(({ value }) => value === "KR"));
  assert.ok((await ask("DryRun")).clearViews.views < 0);
  assert.ok((await ask("CloseMonth")).closeStatement.adjustments < 0);
  assert.ok((await ask("Statement")).service.statement.lines.nodes.length > 0);
});

test("a listed site can try the script tag", async (t) => {
  const page = await newPage(t);
  await page.goto(`http://site.test${publish(`${scriptTag(server, newEpisode())}<span data-viewcount></span>`)}`);
  await eventually(() => page.locator("span").textContent(), "1");
});
