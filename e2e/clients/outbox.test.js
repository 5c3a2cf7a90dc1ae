// Seeded days in the life of a device: every view that it makes counts once, or its loss is reported.
// About half of its pages defer their views, and those of the others that they send again.
// SERVER takes anonymous views, and CLOSED does not. SEEDS=100 runs more of them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { newPage } from "./support/browser.js";
import { call, env, sign } from "./support/server.js";
import { publish } from "./support/site.js";

const [second, minute, hour] = [1000, 60_000, 3_600_000];
const networks = ["pass", "pass", "offline", "offline", "loses requests", "loses answers", "loses answers", "hangs", "delivers and hangs", "unavailable"];
const readers = ["ann", "bo"];

/** Picks from lists by a linear congruential generator. */
const picker = (state) => (list) => list[Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * list.length)];

/** Returns a device's steps, each a call of support/device.js, and the views that they make. */
function plan(seed, start, closed) {
  const pick = picker(seed * 7919);
  const [steps, views, tabs] = [[["wait", 0]], [], new Map()];
  let now = start;
  const wait = (ms) => steps.push(["wait", ((now += ms), ms)]);
  /** A token for one title, as access.md advises. Some come from a cached page, and no key of the server verifies a stranger's. */
  const tokenFor = (sub, contentId, kind = pick(["new", "new", "new", "cached"])) => {
    if (!sub) return undefined;
    const token = sign({ role: "viewer", sub, contents: [contentId], exp: Math.floor((now + (kind === "cached" ? -hour : 5 * minute)) / 1000) });
    return sub === "stranger" ? `${token}x` : token;
  };
  const newView = (sub, { noStorage = false, ids } = {}) => {
    const contentId = `${seed}-${views.length}`;
    const mayCount = !ids && (!closed || readers.includes(sub));
    views.push({ contentId, made: now, mayCount, noStorage });
    return { serviceId: "s", contentId, episodeId: "1", ...ids };
  };
  const anyone = () => pick([...readers, ...readers, "stranger", undefined]);
  const badIds = () => pick([...Array(9), { episodeId: undefined }, { episodeId: "" }, { episodeId: { no: 1 } }, { serviceId: null }]);

  const openPage = (id) => {
    const tab = { sub: anyone(), noStorage: pick([false, false, false, false, true]) };
    const ids = newView(tab.sub, { ...tab, ids: badIds() });
    tabs.set(id, tab);
    steps.push(["open", id, tokenFor(tab.sub, ids.contentId), tab.noStorage, views.length % 2 === 0], ["count", id, ids]);
  };
  const turnPage = (id) => {
    if (!tabs.has(id)) return openPage(id);
    const ids = newView(tabs.get(id).sub, { ...tabs.get(id), ids: badIds() });
    steps.push(["giveToken", id, tokenFor(tabs.get(id).sub, ids.contentId)], ["count", id, ids]);
  };
  const inherit = () => {
    const sub = anyone();
    const ids = newView(sub, { ids: badIds() });
    steps.push(["inherit", { ...ids, idempotencyKey: `key-${ids.contentId}` }, tokenFor(sub, ids.contentId)]);
  };
  const close = (id) => tabs.delete(id) && steps.push(["close", id]);
  const connect = () => steps.push(["connect", pick(networks), pick([0, 0, 1, 2])]);
  const pause = () => wait(pick([second, 40 * second, 40 * second, 2 * minute, 6 * minute, 6 * minute, hour, hour, 5 * hour, 26 * hour, 50 * hour]));
  for (let i = 0; i < 60; i++) pick([openPage, turnPage, turnPage, turnPage, inherit, close, connect, connect, pause, pause])(pick([1, 2]));

  // The network returns, and each reader opens another title. No recent view has an excuse then.
  steps.push(["close", 1], ["close", 2], ["connect", "pass"]);
  for (const sub of [...readers, "stranger"]) steps.push(["open", 1, tokenFor(sub, "another", "new"), false, seed % 2 === 0]);
  for (const view of views) view.mustCount = view.mayCount && !view.noStorage && now - view.made < 24 * hour;
  wait(73 * hour);
  steps.push(["open", 1]);
  return { steps, views, end: now, skewMs: pick([0, 0, -10 * hour, 10 * hour]) };
}

for (const name of ["SERVER", "CLOSED"]) {
  test(`every view counts once or is reported, on ${name}`, async (t) => {
    const server = env(name);
    const page = await newPage(t);
    await page.goto(`http://site.test${publish("<body>")}`);
    const script = publish(readFileSync("support/device.js", "utf8"), "/device.js");
    const tally = { counted: 0, lost: 0, accepted: 0 };

    for (let seed = 1, now = Date.now(); seed <= Number(process.env.SEEDS ?? 8); seed++) {
      const { steps, views, end, skewMs } = plan(seed, now, name === "CLOSED");
      const { reports, left, accepted } = await page.evaluate(async ([script, steps, ...settings]) => {
        const device = new (await import(script)).Device(...settings);
        for (const [step, ...args] of steps) {
          await device[step](...args);
          await device.rest();
        }
        device.close(1);
        return { reports: device.reports, accepted: device.accepted, left: Object.keys(localStorage).filter((name) => name.startsWith("viewcount:http")) };
      }, [script, steps, server, now, skewMs]);
      now = end;
      tally.accepted += accepted;

      const query = 'query ($ids: [ID!]!) { contents(serviceId: "s", contentIds: $ids) { viewCount } }';
      const { contents } = await call(server, query, { ids: views.map(({ contentId }) => contentId) });
      views.forEach(({ contentId, mayCount, mustCount }, i) => {
        const { viewCount } = contents[i];
        const said = reports.filter((text) => text.includes(`"${contentId}"`));
        const story = `seed ${seed}: ${contentId} counted ${viewCount} times, and the script said ${JSON.stringify(said)}`;
        assert.ok(viewCount <= (mayCount ? 1 : 0) && viewCount >= (mustCount ? 1 : 0), story);
        assert.ok(viewCount === 1 || said.some((text) => /was rejected|was dropped|may be lost/.test(text)), story);
        tally[viewCount ? "counted" : "lost"]++;
      });
      assert.deepEqual(left, []);
    }
    t.diagnostic(JSON.stringify(tally));
    assert.ok(tally.counted > 0 && tally.lost > 0 && tally.accepted > 0);
  });
}
