import assert from "node:assert/strict";
import { test } from "node:test";
import { newPage } from "./support/browser.js";
import { dashboard, figures, reading, rows } from "./support/dashboard.js";
import { add, env, eventually } from "./support/server.js";

const server = env("SERVER");
const hourMs = 3_600_000;
const hoursAgo = (hours) => new Date(Date.now() - hours * hourMs);
const view = (serviceId, contentId, episodeId, by, at) => ({ serviceId, contentId, episodeId, by, at });

const markup = `<img src=x onerror="document.title='run'">`;
const oddIds = [markup, "\u202Eمرحبا abc\u2069", "W".repeat(256), "  a&b=c#d+%20 ", "__proto__"];

// 18:40 UTC is ten minutes into the next day in India.
const lateEvening = new Date(hoursAgo(96).setUTCHours(18, 40));

// Services and rankings are cached from their first read, so everything is counted before any page opens.
await add([
  view("comics", "달빛", "1", 1200, hoursAgo(2)),
  view("comics", "달빛", "2", 30, hoursAgo(72)),
  view("comics", "heiress", "1", 900, hoursAgo(3)),
  view("comics", "heiress", "2", 5000, hoursAgo(240)),
  view("live", "show", "1", 10),
  view("zones", "show", "1", 7, lateEvening),
  ...oddIds.map((id, i) => view(markup, id, id, 10 - i)),
]);

async function open(t, state, options) {
  const page = await newPage(t, options);
  await page.goto(dashboard(server, state));
  return page;
}

test("ranks by service and period, charts the leader, and keeps its state in the URL", async (t) => {
  const page = await newPage(t);
  const origins = new Set();
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  await page.goto(`${server}/dashboard`);
  await page.getByLabel("Service").selectOption("comics");
  await eventually(() => rows(page, "contents"), [["달빛", "1,230", "1,230"], ["heiress", "900", "5,900"]]);
  await eventually(() => figures(page), ["달빛", "1,230", "1,230", "1,200"]);

  await page.getByLabel("24 hours").check();
  await eventually(() => rows(page, "episodes"), [["달빛", "1", "1,200", "1,200"], ["heiress", "1", "900", "900"]]);
  await page.getByLabel("All time").check();
  await eventually(() => rows(page, "contents"), [["heiress", "5,900", "5,900"], ["달빛", "1,230", "1,230"]]);
  await page.getByRole("link", { name: "heiress 2" }).click();
  await page.getByLabel("This content").check();

  await page.reload();
  await eventually(() => rows(page, "episodes"), [["heiress", "2", "5,000", "5,000"], ["heiress", "1", "900", "900"]]);
  await eventually(() => figures(page), ["heiress", "2", "5,000", "5,000", "5,000"]);
  await page.goBack();
  await eventually(async () => (await rows(page, "episodes")).length, 4);
  assert.deepEqual([...origins], [server]);
});

test("charts hours and days in the browser's time zone", async (t) => {
  const page = await open(t, { service: "zones" }, { timezoneId: "Asia/Kolkata" });
  const day = lateEvening.toLocaleDateString("en-US", { timeZone: "Asia/Kolkata", weekday: "short", month: "short", day: "numeric" });
  const findViews = async (intervals) => {
    const chart = page.getByRole("slider");
    await eventually(() => chart.getAttribute("aria-valuemax"), String(intervals - 1));
    await chart.press("Home");
    for (let i = 1; i < intervals && (await reading(page)).endsWith(": 0 views"); i++) await page.keyboard.press("ArrowRight");
    return reading(page);
  };
  assert.equal(await findViews(168), `${day}, 12:00 AM: 7 views`);
  await page.getByLabel("Daily").check();
  assert.equal(await findViews(7), `${day}: 7 views`);
});

test("totals and the chart follow new views, over one websocket", async (t) => {
  const page = await newPage(t);
  let sockets = 0;
  page.on("websocket", () => sockets++);
  await page.goto(dashboard(server, { service: "live" }));
  await eventually(() => figures(page), ["show", "10", "10", "10"]);
  await page.getByText("Live", { exact: true }).waitFor();
  await add([view("live", "show", "1", 5)]);
  await eventually(async () => (await figures(page)).slice(0, 3), ["show", "15", "15"]);
  for (const of of ["contents", "episodes"]) await eventually(async () => (await rows(page, of))[0].at(-1), "15");
  assert.equal(sockets, 1);
});

test("shows any id as text, within a phone's width", async (t) => {
  const page = await open(t, { service: markup }, { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true });
  await eventually(() => rows(page, "episodes"), oddIds.map((id, i) => [id, id, `${10 - i}`, `${10 - i}`]));
  assert.equal(await page.getByLabel("Service").inputValue(), markup);
  for (const [i, id] of oddIds.entries()) {
    await page.locator("#episodes a").nth(i).tap();
    await eventually(() => figures(page), [id, id, ...Array(3).fill(`${10 - i}`)]);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  }
  assert.equal(await page.locator("main img").count(), 0);
});

test("works by keyboard alone", async (t) => {
  const page = await open(t, { service: "comics" });
  const tabTo = async (target) => {
    await target.waitFor();
    for (let i = 0; i < 20; i++) {
      await page.keyboard.press("Tab");
      if (await target.evaluate((element) => element === document.activeElement)) return;
    }
    assert.fail(`Tab does not reach ${target}`);
  };
  await eventually(() => figures(page), ["달빛", "1,230", "1,230", "1,200"]);
  await tabTo(page.getByRole("radio", { name: "7 days" }));
  await page.keyboard.press("ArrowLeft");
  await eventually(() => figures(page), ["달빛", "1,230", "1,200", "1,200"]);

  await tabTo(page.getByRole("slider"));
  assert.match(await reading(page), /: 0 views so far$/);

  await tabTo(page.getByLabel("Content id"));
  await page.keyboard.type("heiress");
  await page.keyboard.press("Tab");
  await page.keyboard.type("2");
  await page.keyboard.press("Enter");
  await eventually(() => figures(page), ["heiress", "2", "5,000", "0", "0"]);

  const row = page.locator("#contents a").first();
  await tabTo(row);
  await page.keyboard.press("Enter");
  await eventually(() => figures(page), ["달빛", "1,230", "1,200", "1,200"]);

  const before = await row.elementHandle();
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await eventually(() => before.evaluate((element) => element.isConnected), false);
  assert.ok(await row.evaluate((element) => element === document.activeElement), "a refresh keeps the focus");
});
