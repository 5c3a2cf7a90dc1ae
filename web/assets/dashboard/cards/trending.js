// The titles that are furthest above their usual day.

import { h } from "../../dom.js";
import { dayMs, floor, hourMs } from "../calendar.js";
import { count, growth } from "../format.js";
import { titleLink } from "../names.js";
import { card, footer, note, notice, table } from "../parts.js";
import { select, spanParams } from "../reports.js";
import { askRanking, refused } from "../request.js";

/** @import { Page } from "../page.js" @import { Ask } from "../request.js" @import { Subject } from "../state.js" */

const query = `query Trending($service: ID!, $among: [ID!], $group: ID, $figures: Boolean!) {
  top: trendingContents(serviceId: $service, among: $among, group: $group, first: 7) { asOf entries { views @include(if: $figures) content { contentId name } } }
}`;

/**
 * The rise is on the usual day that the API ranks by. On the day before, the first title could be falling.
 * @param {Ask} ask @param {Subject} subject
 * @returns {Promise<{ id: string, name: string | null, views?: number, usual?: number }[]>} without the figures that are private
 */
async function read(ask, { service, contents: among, group }) {
  /** @type {{ asOf: string, entries: { views?: number, content: { contentId: string, name: string | null } }[] }} */
  const { asOf, entries } = (await askRanking(ask, query, { service, among, group })).top;
  if (entries.length === 0) return [];
  const contents = entries.map(({ content }) => content.contentId);
  const to = floor(new Date(asOf), hourMs).getTime() + hourMs - dayMs;
  const week = { from: new Date(to - 7 * dayMs), to: new Date(to) };
  const before = await select(ask, { service, contents }, spanParams, "views(from: $from, to: $to)", week).catch((error) => {
    if (!refused(error, "FORBIDDEN")) throw error;
  });
  return entries.map(({ views, content }, i) => ({ id: content.contentId, name: content.name, views, usual: before ? before[i].views / 7 : undefined }));
}

/** @param {Page} page @param {Subject} subject */
export function trendingCard(page, subject) {
  const panel = page.panel(
    (ask) => read(ask, subject),
    (titles) => {
      if (titles.length === 0) return [notice("Nothing is rising", h("p", {}, "A title shows here when it is well above its own recent level, unless it is hidden."))];
      const rows = titles.map(({ id, name, views = 0, usual = 0 }) => [
        titleLink(id, "", () => name),
        count(views),
        usual > 0 ? h("span", { className: "up" }, growth(views / usual - 1)) : h("span", { className: "new" }, "New"),
      ]);
      /** @type {[string, string][]} */
      const rise = titles[0]?.usual === undefined ? [] : [["Rise", "number strong"]];
      /** @type {[string, string][]} */
      const day = titles[0]?.views === undefined ? [] : [["24\u00a0hours", "number"]];
      return [table([["Title", ""], ...day, ...rise], rows), footer(note(`Against their average day of the week before${subject.where ? ", whatever the tags" : ""}`))];
    },
  );
  return card("Trending", "narrow", panel.element);
}
