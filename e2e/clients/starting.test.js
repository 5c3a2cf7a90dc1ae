// SERVER has just been started, on a store that never answers.

import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage } from "./support/browser.js";
import { env, eventually, newEpisode } from "./support/server.js";
import { fromGuide, publish, scriptTag } from "./support/site.js";

const server = env("SERVER");

test("a first visit gets the script, which keeps its view, and a badge that says why it has no count", async (t) => {
  await eventually(async () => (await fetch(`${server}/readyz`, { signal: AbortSignal.timeout(5000) })).status, 503);
  const page = await newPage(t);
  await page.goto(`http://site.test${publish(`${scriptTag(server, newEpisode())}<span data-viewcount>?</span>${fromGuide("<img", server)}`)}`);
  await page.locator('[data-state="stale"]').waitFor();
  assert.equal(await page.evaluate(() => Object.keys(localStorage).filter((name) => name.startsWith("viewcount:http")).length), 1);
  assert.equal(await page.getByRole("img").evaluate((image) => image.naturalHeight), 20);
  assert.match(await (await fetch(await page.getByRole("img").getAttribute("src"))).text(), /<title>reads: unavailable</);

  await page.goto(`${server}/dashboard`);
  await page.getByText("the server is waiting for its store").waitFor();
});
