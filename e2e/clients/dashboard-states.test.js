import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage } from "./support/browser.js";
import { dashboard, figures, rows } from "./support/dashboard.js";
import { startProxy } from "./support/proxy.js";
import { add, call, env, eventually } from "./support/server.js";

const server = env("SERVER");
const ids = (serviceId) => ({ serviceId, contentId: "show", episodeId: "1" });
const shows = (page, ...counts) => eventually(() => figures(page), ["show", ...counts]);

await add([{ ...ids("steady"), by: 3 }, ids("outage")]);

test("an empty store says how to begin", async (t) => {
  const page = await newPage(t);
  await page.goto(`${env("EMPTY")}/dashboard`);
  await page.getByRole("heading", { name: "No views yet" }).waitFor();
  assert.match(await page.locator("#welcome").textContent(), /viewcount demo/);
});

test("a service without views has empty rankings, and nonsense in the URL is ignored", async (t) => {
  const page = await newPage(t);
  await page.goto(dashboard(server, { service: "unseen", period: "constructor", step: "year" }));
  await eventually(() => page.locator("main h3").allTextContents(), ["Nothing to chart yet", "No views in this period", "No views in this period"]);
  assert.ok(await page.getByRole("radio", { name: "7 days" }).isChecked());
});

test("a refused id shows the server's reason, and no 0", async (t) => {
  const page = await newPage(t);
  const content = "x".repeat(257);
  await page.goto(dashboard(server, { service: "steady", content }));
  assert.match(await page.getByRole("alert").textContent(), /contentId has 257 bytes/);
  assert.deepEqual(await figures(page), [content, "", "", ""]);
});

test("a slow answer shows placeholders, and does not overwrite a later choice", async (t) => {
  const page = await newPage(t);
  const held = [];
  await page.route("**/graphql", (route) => (route.request().postDataJSON().variables.service === "outage" ? held.push(route) : route.continue()));
  await page.goto(dashboard(server, { service: "outage", content: "show" }));
  await eventually(() => page.getByRole("status", { name: "Loading" }).count(), 3);
  await page.getByLabel("Service").selectOption("steady");
  await shows(page, "3", "3", "3");

  await Promise.all(held.map(async (route) => route.continue().then(async () => (await route.request().response()).finished())));
  await page.evaluate(() => fetch("healthz"));
  assert.deepEqual(await rows(page, "contents"), [["show", "3", "3"]]);
  assert.deepEqual(await figures(page), ["show", "3", "3", "3"]);
});

test("a failed read can be tried again", async (t) => {
  const page = await newPage(t);
  await page.route("**/graphql", (route) => route.abort());
  await page.goto(`${server}/dashboard#service=steady`);
  const ranking = page.getByRole("region", { name: "Top contents" });
  assert.match(await ranking.getByRole("alert").textContent(), /the server did not answer/);
  await page.unroute("**/graphql");
  await ranking.getByRole("button", { name: "Try again" }).click();
  await shows(page, "3", "3", "3");
});

test("under a path prefix, it reports an outage and catches up by itself", async (t) => {
  const proxy = await startProxy(t, server);
  const page = await newPage(t);
  await page.goto(dashboard(proxy.url, { service: "outage" }));
  await shows(page, "1", "1", "1");
  await page.getByText("Live", { exact: true }).waitFor();

  proxy.cut();
  await page.getByText("Reconnecting…").waitFor();
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await page.locator("#chart").getByText("Out of date: the answer was not GraphQL (HTTP 502)").waitFor();
  await add([ids("outage")]);

  proxy.restore();
  await page.getByText("Live", { exact: true }).waitFor();
  await eventually(async () => (await figures(page)).slice(1, 3), ["2", "2"]);
  await eventually(() => page.getByRole("alert").count(), 0);
});

test("the total shows where websockets are blocked", async (t) => {
  const page = await newPage(t);
  await page.routeWebSocket("**/graphql", (socket) => socket.close());
  await page.goto(dashboard(server, { service: "steady" }));
  await shows(page, "3", "3", "3");
});

test("a correction below 0 is charted", async (t) => {
  const query = 'mutation { decrementView(serviceId: "steady", contentId: "over", episodeId: "1", by: 4) { outcome } }';
  await call(server, query, {}, env("TOKEN"));
  const page = await newPage(t);
  await page.goto(dashboard(server, { service: "steady", content: "over", step: "day" }));
  await eventually(() => figures(page), ["over", "-4", "-4", "0"]);
  assert.deepEqual(await page.locator(".rule").allTextContents(), ["-4", "-2", "0", "2"]);
});

test("private history asks for a token, and says when it is wrong", async (t) => {
  await add([{ ...ids("private"), by: 8 }], env("PRIVATE"));
  const page = await newPage(t);
  const unlock = async (token) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
  };
  await page.goto(`${env("PRIVATE")}/dashboard`);
  await page.getByRole("heading", { name: "History is private" }).waitFor();
  await shows(page, "8", "", "");
  await unlock("wrong");
  await page.getByRole("heading", { name: "That token was refused" }).waitFor();
  await unlock(env("TOKEN"));
  await shows(page, "8", "8", "8");
  assert.ok(!page.url().includes(env("TOKEN")));
});
