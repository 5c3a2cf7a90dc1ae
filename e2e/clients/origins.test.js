// What --cors-origins lets through, for the Origin headers that a real browser sends.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { newPage } from "./support/browser.js";
import { call, env, eventually, newEpisode } from "./support/server.js";
import { publish } from "./support/site.js";

/** @import { Page } from "playwright-core" */
/** @import { Ids } from "./support/server.js" */

const variables = "($serviceId: ID!, $contentId: ID!, $episodeId: ID!)";
const ids = "(serviceId: $serviceId, contentId: $contentId, episodeId: $episodeId)";

/** @param {string} server @param {Ids} episode */
const read = async (server, episode) => (await call(server, `query ${variables} { episode${ids} { viewCount } }`, episode)).episode.viewCount;

/**
 * Sends a view to /beacon, and returns its Origin and its status, which no page can see. The Fetch standard hides the
 * origin of a beacon and of a form alike, and Chromium does so only for the form, whose one field is made to read as JSON.
 * @param {Page} page @param {string} server @param {Ids} episode
 */
async function beacon(page, server, episode) {
  const answered = page.waitForResponse(`${server}/beacon`);
  await page.evaluate(([action, name]) => {
    const form = Object.assign(document.createElement("form"), { action, method: "post", enctype: "text/plain" });
    form.append(Object.assign(document.createElement("input"), { name, value: '"}' }));
    document.body.appendChild(form).submit();
  }, [`${server}/beacon`, JSON.stringify({ ...episode, viewerId: "" }).slice(0, -2)]);
  const response = await answered;
  await page.waitForURL(`${server}/beacon`);
  return [await response.request().headerValue("Origin"), response.status()];
}

test("* admits a request with credentials, with or without a preflight", async (t) => {
  const [page, episode] = [await newPage(t), newEpisode()];
  await page.goto(`http://any.test${publish("")}`);
  /** @param {string} path @param {string} type @param {object} body */
  const post = (path, type, body) => page.evaluate(
    ([url, type, body]) => fetch(url, { method: "POST", credentials: "include", headers: { "Content-Type": type }, body }).then((response) => response.json()),
    [env("ALL") + path, type, JSON.stringify(body)],
  );
  const query = `mutation ${variables} { incrementView${ids} { outcome } }`;
  assert.deepEqual(await post("/graphql", "application/json", { query, variables: episode }), { data: { incrementView: { outcome: "COUNTED" } } });
  assert.deepEqual(await post("/beacon", "text/plain", episode), { outcome: "ACCEPTED" });
});

for (const policy of ["no-referrer", "same-origin"]) {
  const html = `<meta name="referrer" content="${policy}">`;

  test(`under ${policy}, a beacon from the server's own site counts`, async (t) => {
    const site = createServer((_, res) => res.writeHead(200, { "Content-Type": "text/html; charset=utf-8" }).end(html)).unref();
    await once(site.listen(0, "127.0.0.1"), "listening");
    const [page, episode] = [await newPage(t), newEpisode()];
    await page.goto(`http://127.0.0.1:${site.address().port}`);
    assert.deepEqual(await beacon(page, env("SERVER"), episode), ["null", 200]);
    assert.equal(await read(env("SERVER"), episode), 1);
  });

  test(`under ${policy}, one from another site counts only where null or * is listed`, async (t) => {
    const page = await newPage(t);
    for (const [server, status, count] of [["SERVER", 403, 0], ["NULL", 200, 1], ["ALL", 200, 1]]) {
      await page.goto(`http://other.test${publish(html)}`);
      const episode = newEpisode();
      assert.deepEqual([...(await beacon(page, env(server), episode)), await read(env(server), episode)], ["null", status, count]);
    }
  });

  test(`under ${policy}, the fetch that the refusal advises counts from a listed page as it closes`, async (t) => {
    const [page, episode] = [await newPage(t), newEpisode()];
    const send = `fetch("${env("SERVER")}/beacon", { method: "POST", keepalive: true, body: '${JSON.stringify(episode)}' })`;
    await page.goto(`http://site.test${publish(`${html}<script>onpagehide = () => ${send}</script>`)}`);
    await page.close({ runBeforeUnload: true });
    await eventually(() => read(env("SERVER"), episode), 1);
  });
}
