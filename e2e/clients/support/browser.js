import assert from "node:assert/strict";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { env } from "./server.js";

// The server takes HeadlessChrome for a crawler.
const userAgent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";

const browser = await chromium.launch({ executablePath: env("CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/**
 * Opens a page in a new profile. An uncaught error or a breach of the page's policy fails the test.
 * @param {import("node:test").TestContext} t
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function newPage(t, options) {
  const context = await browser.newContext({ userAgent, locale: "en-US", timezoneId: "UTC", reducedMotion: "reduce", ...options });
  /** @type {string[]} */
  const problems = [];
  context.setDefaultTimeout(45_000);
  context.on("weberror", (error) => problems.push(String(error.error())));
  context.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && problems.push(message.text()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  return context.newPage();
}
