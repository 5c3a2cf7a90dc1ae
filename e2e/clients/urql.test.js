import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, example, newEpisode } from "./support/server.js";

const { client } = await example("urql.js");
const { EPISODE, COUNT_VIEW } = await example("apollo.js");

test("a mutation refreshes a watched query", async (t) => {
  const ids = newEpisode();
  let shown;
  const watch = client.query(EPISODE, ids).subscribe(({ data }) => (shown = data?.episode.viewCount));
  t.after(() => watch.unsubscribe());
  await eventually(() => shown, 0);
  assert.equal((await client.mutation(COUNT_VIEW, ids)).data.incrementView.outcome, "COUNTED");
  await eventually(() => shown, 1);
});

test("a refusal is a GraphQL error with its code", async () => {
  const { error } = await client.mutation(COUNT_VIEW, { ...newEpisode(), serviceId: "" });
  assert.equal(error.networkError, undefined);
  assert.equal(error.graphQLErrors[0].extensions.code, "BAD_USER_INPUT");
});
