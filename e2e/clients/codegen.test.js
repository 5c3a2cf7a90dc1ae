import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { env } from "./support/server.js";

const cwd = env("GUIDE");

function run(program, ...args) {
  const { status, stdout, stderr } = spawnSync(join(cwd, "node_modules/.bin", program), args, { cwd, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
}

// Each assignment fails to compile if its scalar is unknown, and each expected error goes missing if it is any.
const source = `
import type { ResultOf } from "@graphql-typed-document-node/core";
import { graphql } from "./gql";

const Top = graphql(\`query Top { topContents(serviceId: "webtoon") { asOf entries { views } } }\`);
declare const top: NonNullable<ResultOf<typeof Top>["topContents"]>;

export const views: number = top.entries[0].views;
export const asOf: string = top.asOf;
// @ts-expect-error
export const notViews: string = top.entries[0].views;
// @ts-expect-error
export const notAsOf: number = top.asOf;
`;

test("the guide's settings type Int64 as number and Time as string", () => {
  mkdirSync(join(cwd, "src"));
  writeFileSync(join(cwd, "src/top.ts"), source);
  run("graphql-codegen");
  run("tsc", "--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "src/top.ts");
});
