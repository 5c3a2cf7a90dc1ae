import assert from "node:assert/strict";
import { test } from "node:test";
import { auditServer } from "graphql-http";
import { env } from "./support/server.js";

test("passes all of graphql-http's audits, the optional ones too", async () => {
  const results = await auditServer({ url: `${env("SERVER")}/graphql` });
  const failures = results.filter(({ status }) => status !== "ok").map(({ id, name, reason }) => `${id} ${name}: ${reason}`);
  assert.deepEqual(failures, []);
  assert.equal(results.length, 61);
});
