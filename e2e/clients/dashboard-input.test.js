// Searching, and use by keyboard, on a phone and with poor sight.

import assert from "node:assert/strict";
import { test } from "node:test";
import { checkAccessible, newPage } from "./support/browser.js";
import { address, card, loaded, open, refresh, rows, shows } from "./support/dashboard.js";
import { add, env, eventually, hoursAgo, sign } from "./support/server.js";

const markup = `<img src=x onerror="document.title='run'">`;
const oddIds = [markup, "\u202Eمرحبا abc\u2069", "W".repeat(256), "  a&b=c#d+%20 ", "__proto__"];
const admin = sign({ role: "admin", sub: "a rather long name@example.com" });
const view = (serviceId, contentId, episodeId, by, hours = 2) => ({ serviceId, contentId, episodeId, by, at: hoursAgo(hours) });

await add([
  ...["Moon Diner", "Honeymoon", "Tower"].map((title, i) => view("search", title, "1", i + 1)),
  ...oddIds.map((id, i) => view(markup, id, id, 100 - i)),
  view("keys", "show", "1", 500, 0),
  view("keys", "show", "1", 8, 10),
  view("colours", "up", "1", 900),
  view("colours", "up", "1", 10, 200),
  view("colours", "down", "1", 50),
  view("colours", "down", "1", 700, 200),
  view("colours", "new", "1", 5),
]);
for (const thousand of [0, 1000]) await add(Array.from({ length: thousand ? 5 : 1000 }, (_, i) => ({ serviceId: "search", contentId: "Long", episodeId: `${thousand + i + 1}` })));

test("search finds any part of an id, ignores stray spaces, and keeps no last title", async (t) => {
  const page = await newPage(t);
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  await page.goto(address({ service: "search" }));
  const search = page.getByRole("searchbox");
  await search.fill("MOON");
  await eventually(() => rows(page, "Matches"), [["Honeymoon", "2"], ["Moon Diner", "1"]]);
  await search.fill("Tower ");
  await search.press("Enter");
  await shows(page, { "All views": "3" });
  assert.equal(await search.inputValue(), "");
  await search.fill("nothing");
  await page.getByText("No title found").waitFor();
  assert.deepEqual([...origins], [env("SERVER")]);
});

test("every episode of a long title can be listed", async (t) => {
  const page = await open(t, { service: "search", content: "Long", period: "30d" });
  const listed = async () => (await rows(page, "Episodes")).map(([id]) => Number(id));
  await page.locator("button", { hasText: "Show more" }).click();
  await eventually(listed, Array.from({ length: 1005 }, (_, i) => i + 1));
});

test("a phone shows every id whole and as text, on every page", async (t) => {
  const page = await open(t, { service: markup, token: admin }, { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true });
  const fits = async () => {
    await loaded(page);
    const clipped = await page.locator("main .id").evaluateAll((ids) => ids.filter((id) => id.getBoundingClientRect().right > 320).length);
    assert.deepEqual([clipped, await page.evaluate(() => document.documentElement.scrollWidth), await page.locator("main img").count()], [0, 320, 0]);
  };
  await eventually(async () => (await rows(page, "Top episodes")).map(([, , ids]) => ids), oddIds.map((id) => `${id} / ${id}`));
  await fits();
  await page.getByRole("link", { name: "Corrections" }).tap();
  await card(page, "Newest first").waitFor();
  await fits();
  for (const [i, id] of oddIds.entries()) {
    await page.locator("#tabs").getByText("Titles").tap();
    await card(page, "All titles").locator("a").nth(oddIds.toSorted().indexOf(id)).tap();
    await shows(page, { "All views": `${100 - i}` });
    assert.equal(await page.locator("h1").textContent(), id);
    await fits();
  }
  await page.getByLabel("Daily").tap();
  await page.getByRole("slider", { name: "Views over time" }).tap();
  await page.getByRole("button", { name: "Clear these views…" }).waitFor();
});

test("an admin can open a title and clear a spike by keyboard alone", async (t) => {
  const page = await open(t, { service: "keys", period: "24h", token: admin });
  const focused = async (target) => (await target.and(page.locator(":focus")).count()) === 1;
  const tabTo = async (target) => {
    await target.waitFor();
    for (let i = 0; i < 20 && !(await focused(target)); i++) await page.keyboard.press("Tab");
    assert.ok(await focused(target), `Tab does not reach ${target}`);
  };
  const row = card(page, "Top titles").locator("a");
  await tabTo(row);
  const before = await row.elementHandle();
  await eventually(() => refresh(page).then(() => before.evaluate((element) => element.isConnected)), false);
  assert.ok(await focused(row), "a refresh keeps the focus");
  await page.keyboard.press("Enter");

  await shows(page, { "Last 24 hours": "508" });
  await tabTo(page.getByRole("slider", { name: "Views over time" }));
  for (const key of ["End", "Shift+ArrowLeft", "Shift+ArrowLeft"]) await page.keyboard.press(key);
  await page.getByText(/^500 views from/).waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.type("Bots");
  await page.getByText("This would take 500 views").waitFor();
  await page.keyboard.press("Enter");
  await shows(page, { "Last 24 hours": "8", "All views": "8" });
});

test("every page meets WCAG AA, contrast included, in light and dark", async (t) => {
  const page = await open(t, { service: "colours", token: admin });
  const check = async () => {
    await loaded(page);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      await checkAccessible(page);
    }
  };
  await check();
  assert.deepEqual(await card(page, "Top titles").locator("th").allTextContents(), ["#", "Change", "Title", "Last 7 days", "All views"]);
  await page.getByRole("link", { name: "Corrections" }).click();
  await card(page, "Newest first").waitFor();
  await check();
  await page.getByRole("link", { name: "up 1" }).first().click();
  await page.getByRole("link", { name: "up", exact: true }).click();
  await card(page, "Episodes").waitFor();
  await page.getByRole("slider", { name: "Views over time" }).press("Space");
  await check();
  await page.getByRole("button", { name: "Clear these views…" }).click();
  await check();
});
