import assert from "node:assert/strict";
import { test } from "node:test";
import { example, newEpisode, read } from "./support/server.js";

const { countView, readCounts } = await example("views.js");
const { countWithRetries } = await example("retry.js");

const result = (outcome, viewCount) => ({ outcome, episode: { viewCount } });

test("counts a view and reads a page of counts", async () => {
  const ids = newEpisode();
  assert.deepEqual(await countView(ids), result("COUNTED", 1));
  assert.deepEqual(await countView(ids), result("COUNTED", 2));
  const keys = ["unseen", ids.episodeId].map((episodeId) => ({ contentId: ids.contentId, episodeId }));
  assert.deepEqual(await readCounts(ids.serviceId, keys), [0, 2]);
});

test("counts each viewer once", async () => {
  const ids = newEpisode();
  assert.deepEqual(await countView({ ...ids, viewerId: "a" }), result("COUNTED", 1));
  assert.deepEqual(await countView({ ...ids, viewerId: "a" }), result("REPEAT_VIEW", 1));
  assert.deepEqual(await countView({ ...ids, viewerId: "b" }), result("COUNTED", 2));
});

test("a retry after a lost answer counts once", async (t) => {
  const ids = newEpisode();
  const send = fetch;
  const loseAnswer = async (...request) => {
    await (await send(...request)).text();
    throw new TypeError("fetch failed");
  };
  t.mock.method(globalThis, "fetch", loseAnswer, { times: 2 });
  assert.deepEqual(await countWithRetries(ids), result("ALREADY_APPLIED", 1));
  assert.equal(await read(ids), 1);
});

test("a refusal is not retried", async (t) => {
  const sent = t.mock.method(globalThis, "fetch");
  await assert.rejects(countWithRetries({ ...newEpisode(), episodeId: "" }), { code: "BAD_USER_INPUT", message: /episodeId/ });
  assert.equal(sent.mock.callCount(), 1);
});
