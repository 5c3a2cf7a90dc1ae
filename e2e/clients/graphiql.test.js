import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage } from "./support/browser.js";
import { startProxy } from "./support/proxy.js";
import { call, env, eventually, read } from "./support/server.js";

const cdn = "https://cdn.jsdelivr.net/npm/**";

test("every example runs on an empty store, under a path prefix", async (t) => {
  const page = await newPage(t);
  // The page's integrity hashes prove that these are the CDN's bytes.
  await page.route(cdn, (route) => {
    const path = new URL(route.request().url()).pathname.replace(/^\/npm\/([^@]+)@[^/]+/, "node_modules/$1");
    return route.fulfill({ path, headers: { "Access-Control-Allow-Origin": "*" } });
  });
  await page.goto(`${(await startProxy(t, env("SERVER"))).url}/`);

  const result = async () => (await page.locator(".result-window .CodeMirror-line").allTextContents()).join("").replace(/\s/g, "");
  const shows = (data) => eventually(result, JSON.stringify({ data }));
  const run = async (name) => {
    await page.getByRole("tab", { name }).click();
    // GraphiQL sends the last tab's operation name until it has parsed this one, a moment later.
    await eventually(() => page.locator(".graphiql-query-editor .CodeMirror").evaluate((editor) => editor.CodeMirror.operationName), name);
    await page.getByRole("button", { name: /^Execute query/ }).click();
  };

  await run("Count");
  await shows({ incrementView: { outcome: "COUNTED", episode: { viewCount: 1 } } });
  await run("Read");
  await shows({ content: { viewCount: 1 }, episodes: [{ episodeId: "1", viewCount: 1 }, { episodeId: "2", viewCount: 0 }] });
  await run("Rank");
  await eventually(async () => JSON.parse(await result()).data.topContents.entries, [{ views: 1, content: { contentId: "moon-diner" } }]);
  await run("Follow");
  await shows({ episodeChanged: { viewCount: 1 } });
  const view = { serviceId: "webtoon", contentId: "moon-diner", episodeId: "1" };
  await call(env("SERVER"), "mutation ($view: ViewInput!) { incrementViews(views: [$view]) { outcome } }", { view });
  await shows({ episodeChanged: { viewCount: 2 } });
});

test("without the CDN, the page says so and offers a command that counts", async (t) => {
  const page = await newPage(t);
  await page.route(cdn, (route) => route.abort());
  await page.goto(env("SERVER"));
  assert.match(await page.getByRole("alert").textContent(), /could not be loaded from cdn.jsdelivr.net/);

  const ids = { serviceId: "webtoon", contentId: "moon-diner", episodeId: "1" };
  const before = await read(ids);
  const [, url, body] = /^curl (\S+) .* -d '(.*)'$/s.exec(await page.locator("pre").textContent());
  await fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body });
  assert.equal(await read(ids), before + 1);
});
