import assert from "node:assert/strict";
import { test } from "node:test";
import { gql } from "@apollo/client";
import { add, eventually, example, newEpisode } from "./support/server.js";

const { client, EPISODE, COUNT_VIEW } = await example("apollo.js");
const { client: persisted } = await example("cdn.js");

test("a mutation updates a watched query through the normalised cache", async (t) => {
  const variables = newEpisode();
  const sent = t.mock.method(globalThis, "fetch");
  let shown;
  const watch = client.watchQuery({ query: EPISODE, variables }).subscribe(({ data }) => (shown = data?.episode.viewCount));
  t.after(() => watch.unsubscribe());
  await eventually(() => shown, 0);
  await client.mutate({ mutation: COUNT_VIEW, variables });
  await eventually(() => shown, 1);
  assert.equal(sent.mock.callCount(), 2);
});

test("a batch is one request, and the cache keeps similar ids apart", async (t) => {
  const episodes = [
    { serviceId: "a", contentId: "b:c", episodeId: "d" },
    { serviceId: "a", contentId: "b", episodeId: "c:d" },
    { serviceId: "a:b", contentId: "c", episodeId: "d" },
    { serviceId: "other", contentId: "c", episodeId: "d" },
  ];
  await add(episodes.map((ids, i) => ({ ...ids, by: i + 1 })));
  const sent = t.mock.method(globalThis, "fetch");
  await Promise.all(episodes.map((variables) => client.query({ query: EPISODE, variables })));
  assert.deepEqual(episodes.map((variables) => client.readQuery({ query: EPISODE, variables }).episode.viewCount), [1, 2, 3, 4]);
  assert.equal(sent.mock.callCount(), 1);
});

test("a bad operation fails alone in its batch", async () => {
  const ask = (variables) => client.query({ query: EPISODE, variables });
  const [bad, good] = await Promise.allSettled([ask({ ...newEpisode(), contentId: "" }), ask(newEpisode())]);
  assert.equal(bad.reason.errors[0].extensions.code, "BAD_USER_INPUT");
  assert.equal(good.value.data.episode.viewCount, 0);
});

test("counts pass 32 bits", async () => {
  const ids = newEpisode();
  await add(Array(3).fill({ ...ids, by: 2e9 }));
  const query = gql`query ($serviceId: ID!, $contentId: ID!) { content(serviceId: $serviceId, contentId: $contentId) { id viewCount } }`;
  assert.equal((await client.query({ query, variables: ids })).data.content.viewCount, 6e9);
});

test("a persisted query is registered once, then read by a cacheable GET", async (t) => {
  const variables = newEpisode();
  const sent = t.mock.method(globalThis, "fetch");
  const ask = async () => (await persisted.query({ query: EPISODE, variables, fetchPolicy: "network-only" })).data.episode.viewCount;
  assert.equal(await ask(), 0);
  await persisted.mutate({ mutation: COUNT_VIEW, variables });
  assert.equal(await ask(), 1);

  const requests = sent.mock.calls.map(async ({ arguments: [url, { method, body }], result }) => {
    const hasText = method === "GET" ? new URL(url).searchParams.has("query") : "query" in JSON.parse(body);
    const cacheable = /max-age=10\b/.test((await result).headers.get("Cache-Control"));
    return `${method} ${hasText ? "text" : "hash"}${cacheable ? " cacheable" : ""}`;
  });
  assert.deepEqual(await Promise.all(requests), ["GET hash", "POST text", "POST hash", "POST text", "GET hash cacheable"]);
});
