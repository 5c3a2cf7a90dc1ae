// The servers that the Go test started, and plain ways to write to and read from them.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

/** @typedef {{ serviceId: string, contentId: string, episodeId: string }} Ids */

/** @param {string} name */
export const env = (name) => process.env[name] ?? assert.fail(`${name} is not set: run these tests with go test`);

/** Imports an example of docs/frontend.md. @param {string} file */
export const example = (file) => import(pathToFileURL(join(env("GUIDE"), file)).href);

/** An episode that no other test uses. @returns {Ids} */
export const newEpisode = () => ({ serviceId: "clients", contentId: `웹툰 ${crypto.randomUUID()}`, episodeId: "1화" });

/** @param {string} server @param {string} query @param {object} variables @param {string} [token] @returns {Promise<any>} */
export async function call(server, query, variables, token) {
  const response = await fetch(`${server}/graphql`, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ query, variables }),
  });
  const { data, errors } = await response.json();
  assert.equal(errors, undefined);
  return data;
}

/** Signs a token as a site's backend would. It lasts an hour, unless the claims say otherwise. @param {object} claims */
export function sign(claims) {
  const parts = [{ alg: "HS256", typ: "JWT" }, { exp: Math.floor(Date.now() / 1000) + 3600, ...claims }];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${createHmac("sha256", env("JWT_SECRET")).update(signed).digest("base64url")}`;
}

/** @param {number} hours */
export const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000);

/** Counts views as the admin. @param {(Ids & { by?: number, at?: Date, viewerId?: string, tags?: { name: string, value: string }[] })[]} views */
export const add = (views, server = env("SERVER")) =>
  call(server, "mutation ($views: [ViewInput!]!) { incrementViews(views: $views) { outcome } }", { views }, env("TOKEN"));

/** @param {Ids} ids @returns {Promise<number>} */
export async function read(ids, server = env("SERVER")) {
  const query = `query ($serviceId: ID!, $contentId: ID!, $episodeId: ID!) {
    episode(serviceId: $serviceId, contentId: $contentId, episodeId: $episodeId) { viewCount }
  }`;
  return (await call(server, query, ids)).episode.viewCount;
}

/** Polls until get gives the wanted value. @param {() => unknown} get @param {unknown} want */
export async function eventually(get, want) {
  for (const deadline = Date.now() + 45_000; ; await sleep(25)) {
    try {
      return assert.deepEqual(await get(), want);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
