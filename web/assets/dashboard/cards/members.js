// Every title of a group or a studio, the hidden and the unviewed too, which no ranking shows.

import { h, withVars } from "../../dom.js";
import { count, plural } from "../format.js";
import { titleLink } from "../names.js";
import { button, card, footer, note, notice, table } from "../parts.js";
import { inPeriod, list, select, spanParams, whereParam } from "../reports.js";

/** @import { Page } from "../page.js" @import { Subject } from "../state.js" */

const batch = 100;

/** @param {Page} page @param {Subject} subject */
export function membersCard(page, { service, group, contents, where }) {
  let most = batch;
  const showMore = () => {
    most += batch;
    panel.refresh();
  };
  const panel = page.panel(
    async (ask) => {
      const listed = contents ? undefined : await list(ask, { service, group }, "contentId", most);
      const ids = listed?.rows.map(({ contentId }) => contentId) ?? contents?.slice(0, most);
      const found = await inPeriod(ask, page.state, async (kept) => {
        const fields = `contentId name hidden viewCount ${kept ? "views(from: $from, to: $to, where: $where)" : ""}`;
        return { rows: await select(ask, { service, contents: ids }, kept ? `${spanParams}, ${whereParam}` : "", fields, { from: kept?.from, to: kept?.to, where }) };
      });
      return { ...found, more: listed?.more ?? (contents?.length ?? 0) > most };
    },
    ({ kept, rows, more }) => {
      if (rows.length === 0) return [notice("No titles", h("p", {}, "A title is listed here once it is described with this group."))];
      const size = (/** @type {any} */ row) => row.views ?? row.viewCount;
      const peak = rows.reduce((a, row) => Math.max(a, size(row)), 1);
      // Sorted by views, a part of the list would pass for its top.
      const cells = (more ? rows : rows.toSorted((a, b) => size(b) - size(a))).map((row) => {
        const name = withVars(titleLink(row.contentId, "", () => row.name), { share: size(row) / peak });
        if (row.hidden) name.append(h("span", { className: "tag" }, "Hidden"));
        return [name, ...(kept ? [count(row.views)] : []), count(row.viewCount)];
      });
      /** @type {[string, string][]} */
      const period = kept ? [[kept.label, "number strong"]] : [];
      const says = more ? `The first ${count(rows.length)} titles, by id` : plural(rows.length, "title");
      return [table([["Title", ""], ...period, ["All views", "number"]], cells), footer(note(says), more ? button("Show more", true, showMore) : "")];
    },
  );
  return card("All titles", "whole", panel.element);
}
