// Finds a title by any part of its name or id, and a group by its id.

import { h, idText } from "../../dom.js";
import { count, holds, plural } from "../format.js";
import { groups, groupsAreCut, ownTitles, readGroups } from "../groups.js";
import { groupParts, groupText, titleLink } from "../names.js";
import { button, card, footer, heading, note, notice, table } from "../parts.js";
import { list, select } from "../reports.js";
import { linkTo } from "../state.js";

/** @import { Page } from "../page.js" @import { Ask } from "../request.js" */

const batch = 50;
const mostScanned = 10_000;
const mostGroupsShown = 30;

/**
 * The titles whose names or ids hold a text, an exact match first.
 * @param {Ask} ask @param {string} service @param {string} text
 * @returns {Promise<{ found: { contentId: string, name: string | null }[], more: boolean }>}
 */
export async function search(ask, service, text, most = batch) {
  const own = ownTitles();
  const fields = "contentId name hidden";
  let { rows, more } = own ? { rows: await select(ask, { service, contents: own }, "", fields), more: false } : await list(ask, { service }, fields, most, { search: text || undefined });
  const matches = (/** @type {any} */ { contentId, name }) => holds(contentId, text) || holds(name ?? "", text);
  if (own) rows = rows.filter(matches);
  else if (text) {
    // The server's search may lack a title that had its first view a moment ago. Its listing never does.
    const fresh = await (rows.length > 0 ? list(ask, { service }, fields, batch, { prefix: text }) : list(ask, { service }, fields, mostScanned));
    rows = [...rows, ...fresh.rows.filter((row) => !row.hidden && matches(row))];
  }
  const found = [...new Map([...rows.filter(({ contentId }) => contentId === text), ...rows.filter(({ name }) => name === text), ...rows].map((row) => [row.contentId, row])).values()];
  return { found: found.slice(0, most), more: more || found.length > most };
}

/** Past the groups that are listed, the API finds only exact beginnings. @param {Ask} ask @param {string} service @param {string} text */
async function searchGroups(ask, service, text) {
  const kinds = groupsAreCut() ? [...new Set(groups().map((id) => groupParts(id).kind))].filter(Boolean).slice(0, 4) : undefined;
  const begun = kinds ? await Promise.all([text, ...kinds.map((kind) => `${kind}:${text}`)].map((prefix) => readGroups(ask, service, prefix))) : [];
  const listed = ownTitles() || kinds ? groups() : await readGroups(ask, service);
  return [...new Set([...listed.filter((id) => holds(id, text)), ...begun.flat()])].slice(0, mostGroupsShown);
}

/** @param {Page} page */
export function titles(page) {
  const { service } = page.state;
  const text = page.state.q.trim();
  let most = batch;
  const showMore = () => {
    most += batch;
    panel.refresh();
  };
  const panel = page.panel(
    async (ask) => {
      // If the groups cannot be read, the titles are still worth showing.
      const [{ found, more }, inGroups] = await Promise.all([search(ask, service, text, most), text ? searchGroups(ask, service, text).catch(() => []) : []]);
      return { more, inGroups, rows: await select(ask, { service, contents: found.map(({ contentId }) => contentId) }, "", "contentId name viewCount") };
    },
    ({ more, inGroups, rows }) => {
      const chips = inGroups.length > 0 ? h("p", { className: "chips" }, ...inGroups.map((group) => h("a", { className: "chip", href: linkTo({ group }) }, ...groupText(group)))) : "";
      if (rows.length === 0 && ownTitles()) return [chips, notice("Not one of your titles", h("p", {}, "Only the titles that your token opens are searched."))];
      if (rows.length === 0) return [chips, notice("No title found", text && h("a", { className: "button", href: linkTo({ content: text }) }, "Open it as an id"))];
      return [
        chips,
        table([["Title", ""], ["All views", "number strong"]], rows.map(({ contentId, name, viewCount }) => [titleLink(contentId, "", () => name), count(viewCount)])),
        footer(note(more ? `The first ${count(rows.length)} titles` : plural(rows.length, "title")), more ? button("Show more", true, showMore) : ""),
      ];
    },
  );
  return [heading(idText(service), "Titles"), card(text ? "Matches" : "All titles", "whole", panel.element)];
}
