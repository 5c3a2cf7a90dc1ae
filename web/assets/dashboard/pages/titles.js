// Finds a title by any part of its id.

import { h, idText } from "../../dom.js";
import { count, holds, plural } from "../format.js";
import { button, card, footer, heading, note, notice, table, titleLink } from "../parts.js";
import { select } from "../reports.js";
import { ownTitles } from "../session.js";
import { linkTo } from "../state.js";

/** @import { Page } from "../page.js" @import { Ask } from "../request.js" */

const batch = 50;
const pageSize = 1000;
const mostListed = 10_000;

/** A listing that took several requests is kept for a minute, so that each keystroke need not read it. */
let listed = { service: "", until: 0, ids: /** @type {string[]} */ ([]) };

/** @param {Ask} ask @param {string} service @param {string} [prefix] @returns {Promise<string[]>} */
async function list(ask, service, prefix) {
  const fields = `contents(first: ${pageSize}, after: $after, prefix: $prefix) { nodes { contentId } pageInfo { hasNextPage endCursor } }`;
  const ids = [];
  for (let after, more = true; more && ids.length < mostListed; ) {
    const [{ contents }] = await select(ask, { service }, "$after: String, $prefix: String", fields, { after, prefix });
    ids.push(...contents.nodes.map((/** @type {any} */ node) => node.contentId));
    ({ hasNextPage: more, endCursor: after } = contents.pageInfo);
  }
  return ids;
}

/**
 * The titles whose ids hold a text, the exact one first. The API finds only exact beginnings, so the rest is done here.
 * @param {Ask} ask @param {string} service @param {string} text
 */
export async function search(ask, service, text) {
  const matches = (/** @type {string[]} */ ids) => [...new Set([...ids.filter((id) => id === text), ...ids.filter((id) => holds(id, text))])];
  const own = ownTitles();
  if (own) return { found: matches(own), partial: false };

  const kept = listed.service === service && listed.until > Date.now() && listed.ids.length > pageSize;
  if (!kept) listed = { service, ids: await list(ask, service), until: Date.now() + 60_000 };
  const { ids } = listed;
  const partial = ids.length >= mostListed;
  const found = matches([...ids, ...(text && (kept || partial) ? await list(ask, service, text) : [])]);
  // A title may have had its first view since, so "not found" is never said from the kept listing.
  if (kept && found.length === 0) {
    listed = { service, ids: await list(ask, service), until: Date.now() + 60_000 };
    return { found: matches(listed.ids), partial };
  }
  return { found, partial };
}

/** @param {Page} page */
export function titles(page) {
  const { service } = page.state;
  const text = page.state.q.trim();
  let most = batch;
  const more = () => {
    most += batch;
    panel.refresh();
  };
  const panel = page.panel(
    async (ask) => {
      const { found, partial } = await search(ask, service, text);
      return { total: found.length, partial, rows: await select(ask, { service, contents: found.slice(0, most) }, "", "contentId viewCount") };
    },
    ({ total, partial, rows }) => {
      const limit = partial ? note(`Past the first ${count(mostListed)} titles, only the exact beginning of an id is found.`) : "";
      if (total === 0 && ownTitles()) return [notice("Not one of your titles", h("p", {}, "Only the titles that your token lists are searched."))];
      if (total === 0) return [notice("No title found", text && h("a", { className: "button", href: linkTo({ content: text }) }, "Open it as an id")), limit];
      return [
        table([["Title", ""], ["All views", "number strong"]], rows.map(({ contentId, viewCount }) => [titleLink(contentId), count(viewCount)])),
        footer(note(plural(total, "title")), limit, rows.length < total ? button("Show more", true, more) : ""),
      ];
    },
  );
  return [heading(idText(service), "Titles"), card(text ? "Matches" : "All titles", "whole", panel.element)];
}
