// Reads the dashboard as its user does.

/** @import { Page } from "playwright-core" */

/** @param {string} server @param {Record<string, string>} state */
export const dashboard = (server, state) => `${server}/dashboard#${new URLSearchParams(state)}`;

/** Each row's ids, views in the period and total. @param {Page} page @param {"contents" | "episodes"} of */
export const rows = (page, of) =>
  page
    .getByRole("region", { name: `Top ${of}` })
    .getByRole("link")
    .evaluateAll((links) => links.map((link) => [...link.querySelectorAll(".id, .views, .total")].map((cell) => cell.textContent)));

/** The chosen ids, their total, and their chart's sum and peak. @param {Page} page */
export const figures = (page) => page.locator("#subject .id, .figures dd").allTextContents();

/** What the chart says of the interval under its cursor. @param {Page} page */
export const reading = async (page) => (await page.getByRole("slider").getAttribute("aria-valuetext"))?.replace(/\s/g, " ");
