// Names, groups, positions and tags. SERVER declares the trusted tag access, and seven countries.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { checkAccessible } from "./support/browser.js";
import { address, card, checkFits, loaded, noonZone, open, phone, reading, refresh, rows, shows } from "./support/dashboard.js";
import { add, call, env, eventually, hoursAgo, sign } from "./support/server.js";

const markup = "<img src=x> =1+1";
const view = (contentId, episodeId, by, tags = {}, hours = 2) =>
  ({ serviceId: "toons", contentId, episodeId, by, at: hoursAgo(hours), tags: Object.entries(tags).map(([name, value]) => ({ name, value })) });
const describe = (entries, service = "toons") =>
  call(env("SERVER"), "mutation ($service: ID!, $entries: [Description!]!) { describe(serviceId: $service, entries: $entries) }", { service, entries }, env("TOKEN"));
const analyst = sign({ role: "analyst" });
const titles = async (page, name, column) => (await rows(page, name)).map((row) => row[column]);
const legend = (page, name) => card(page, name).locator(".slices li").allTextContents();

await add([
  view("moon", "prologue", 120, { country: "KR", access: "free" }),
  view("moon", "prologue", 60, { country: "JP", access: "paid" }),
  view("moon", "prologue", 20),
  view("moon", "1", 90, { country: "KR", access: "paid" }),
  view("moon", "1", 10, { country: "JP", access: "free" }),
  view("tower", "1", 50, { country: "JP" }),
  view("tower", "1", 700, { country: "KR" }, 48),
  ...["KR", "JP", "US", "TH", "DE", "FR", "BR"].map((country, i) => view("ferry", "1", 10 * (7 - i), { country })),
]);
await describe([
  { contentId: "moon", name: "달빛 세탁소", groups: ["creator:김", "genre:drama"] },
  { contentId: "moon", episodeId: "prologue", name: markup, position: 0 },
  { contentId: "moon", episodeId: "1", name: "First wash", position: 1 },
  { contentId: "tower", name: markup, groups: ["creator:lee", "genre:action"] },
  { contentId: "ferry", groups: ["creator:lee", "genre:drama"] },
  { contentId: "unviewed", name: "Coming soon", groups: ["creator:김"] },
]);

test("a title is found by its name, and shows its ranks and its episodes by position", async (t) => {
  const page = await open(t, { service: "toons" }, phone);
  await card(page, "Top titles").getByRole("link", { name: `${markup} tower` }).waitFor();
  await card(page, "Top episodes").getByRole("link", { name: "달빛 세탁소 moon First wash 1" }).waitFor();
  await checkFits(page);
  await page.getByRole("searchbox").fill("DRAMA");
  await page.getByRole("link", { name: "genre drama" }).waitFor();
  await page.getByRole("searchbox").fill("세탁".normalize("NFD"));
  await eventually(() => rows(page, "Matches"), [["moon", "300"]]);
  await page.keyboard.press("Enter");

  await page.getByRole("heading", { name: "달빛 세탁소 moon" }).waitFor();
  await eventually(() => page.locator(".heading .chip").allTextContents(), ["Overall #2", "creator 김 #1", "genre drama #1"]);
  await eventually(() => rows(page, "Episodes"), [["prologue", "200", "200", "100%"], ["1", "100", "100", "50%"]]);
  assert.equal(await page.locator("main img").count(), 0);
  await page.getByLabel("Find an episode").fill("WASH");
  await eventually(() => titles(page, "Episodes", 0), ["1"]);
  await checkFits(page);
});

test("a genre is ranked by itself, over any dates", async (t) => {
  const page = await open(t, { service: "toons" });
  await eventually(() => titles(page, "Top titles", 2), ["tower", "moon", "ferry"]);
  await page.getByLabel("Group").selectOption("genre:drama");
  await eventually(async () => (await rows(page, "Top titles")).map(([rank, , title]) => `${rank} ${title}`), ["1 moon", "2 ferry"]);
  await shows(page, { "Last 7 days": "580" });
  assert.match(page.url(), /group=genre%3Adrama/);

  const day = hoursAgo(48).toLocaleDateString("sv", { timeZone: noonZone });
  await page.goto(address({ service: "toons", group: "creator:lee", period: "dates", from: day, to: day }));
  await eventually(async () => (await rows(page, "Top titles")).map((row) => row.slice(2)), [["tower", "700", "750"]]);
});

test("every chart is broken down by a tag and filtered by one, and a trusted tag needs a token", async (t) => {
  const page = await open(t, { service: "toons", content: "moon", step: "day" }, phone);
  await page.getByLabel("Break down by").selectOption("country");
  for (const name of ["Views over time", "Episodes"]) await eventually(() => legend(page, name), ["KR 210 70%", "JP 70 23%", "No country 20 7%"]);
  const dropOff = page.getByRole("slider", { name: "Drop-off" });
  await dropOff.press("Home");
  assert.equal(await reading(dropOff), `${markup} (prologue): 200 views, 100% of the first, KR: 120, JP: 60, No country: 20`);
  assert.match(await reading(page.getByRole("slider", { name: "Views over time" })), /300 views, so far, KR: 210, JP: 70, No country: 20$/);
  await checkFits(page);
  await checkAccessible(page);

  await card(page, "Views over time").getByRole("link", { name: /^JP/ }).tap();
  await page.reload();
  await shows(page, { "Last 7 days": "70", "All views": "300" });
  await eventually(() => rows(page, "Episodes"), [["prologue", "60", "200", "100%"], ["1", "10", "100", "17%"]]);
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: "Download CSV" }).tap()]);
  assert.match(await readFile(await file.path(), "utf8"), /"tag_country","name"\r\n"toons","moon","prologue",200,60,.*,"JP","<img src=x> =1\+1"\r\n/);

  await page.getByRole("link", { name: "Overview" }).tap();
  await page.getByLabel("Period").selectOption("all");
  await eventually(async () => (await rows(page, "Top titles")).map(([, , title, views]) => `${title} ${views}`), ["moon 70", "ferry 60", "tower 50"]);
  await shows(page, { "Today so far": "180" });
  await card(page, "Top episodes").getByRole("heading", { name: "Too long to rank" }).waitFor();

  assert.ok(await page.locator('#by option[value="access"]').evaluate((option) => option.disabled));
  const paid = { service: "toons", content: "moon", "tag.access": "paid", "tag.country": "KR,JP" };
  await page.goto(address(paid));
  await card(page, "Views over time").getByRole("heading", { name: "This is private" }).waitFor();
  await page.goto(address({ ...paid, token: analyst }));
  await shows(page, { "Last 7 days": "150" });
  await page.getByLabel("Filter by access").selectOption("");
  await shows(page, { "Last 7 days": "280" });

  // A chart has six colours, and its legend every value.
  await page.goto(address({ service: "toons", group: "genre:drama", by: "country" }));
  await eventually(async () => (await legend(page, "Today against yesterday")).length, 8);
  const today = page.getByRole("slider", { name: "Views today and yesterday" });
  await today.press("Home");
  for (let hour = 0; hour < 12 && !(await reading(today)).includes("580 views"); hour++) await today.press("ArrowRight");
  assert.match(await reading(today), /KR: 280, JP: 130, US: 50, TH: 40, DE: 30, FR: 20, The rest: 30$/);
});

test("a token with groups opens its creator's page, follows the catalogue, and opens nothing else", async (t) => {
  const creator = (...groups) => sign({ role: "analyst", sub: "kim", services: ["toons"], groups });
  const page = await open(t, { token: creator("creator:김"), by: "access" }, phone);
  await page.getByRole("heading", { name: "김", exact: true }).waitFor();
  await eventually(() => rows(page, "All titles"), [["moon", "300", "300"], ["unviewed", "0", "0"]]);
  await eventually(() => legend(page, "Views over time"), ["paid 150 50%", "free 130 43%", "No access 20 7%"]);
  await loaded(page);
  await checkFits(page);
  await checkAccessible(page);

  await page.goto(address({ group: "genre:drama" }));
  await page.getByRole("heading", { name: "This group is not yours" }).waitFor();
  await page.goto(address({ token: creator("creator:김", "genre:action") }));
  await eventually(() => titles(page, "All titles", 0), ["tower", "moon", "unviewed"]);
  await page.goto(address({ content: "ferry" }));
  await page.getByRole("heading", { name: "This title is not yours" }).waitFor();
  await describe([{ contentId: "ferry", groups: ["creator:김"] }]);
  await refresh(page);
  await shows(page, { "Last 7 days": "280" });
});

test("a genre is offered past a thousand creators, and a token opens over a thousand titles", async (t) => {
  const ids = Array.from({ length: 1001 }, (_, i) => `${i}`.padStart(4, "0"));
  const entries = ids.map((contentId) => ({ contentId, groups: [`creator:${contentId}`, "genre:drama"] }));
  for (const part of [entries.slice(0, 1000), entries.slice(1000)]) await describe(part, "large");
  await add([{ serviceId: "large", contentId: "1000", episodeId: "1", by: 5 }]);
  const page = await open(t, { service: "large", period: "today" });
  await page.getByLabel("Group").selectOption("genre:drama");
  await page.getByText("The first 100 titles, by id").waitFor();
  await page.getByRole("searchbox").fill("1000");
  await page.getByRole("link", { name: "creator 1000" }).waitFor();
  await page.goto(address({ period: "today", token: sign({ role: "analyst", services: ["large"], groups: ["genre:drama", "creator:1000"] }) }));
  await page.locator(".heading").getByText("Studio").waitFor();
  await shows(page, { Today: "5", "All views": "5" });
  await eventually(() => titles(page, "Top titles", 2), ["1000"]);
});
