// One statement: what it comes to, what it adjusts, and each title's and tag's part in it.

import { h, idText } from "../../dom.js";
import { count, signed } from "../format.js";
import { ownTitles } from "../groups.js";
import { Lines, tagNames, tally, valueOf } from "../lines.js";
import { groupText, named, readNames, titleLink } from "../names.js";
import { button, card, figure, figures, footer, heading, note, notice, saveButton, table } from "../parts.js";
import { select } from "../reports.js";
import { asker } from "../request.js";
import { session } from "../session.js";
import { link, linkTo } from "../state.js";

/** @import { Line } from "../lines.js" @import { Names } from "../names.js" @import { Page } from "../page.js" @import { Child } from "../parts.js" */

const batch = 20_000;
const rowsAtOnce = 50;

/** @param {Page} page */
export function statement(page) {
  const { state, times } = page;
  const { service, content, group } = state;
  const lines = new Lines(state);
  let most = batch;
  const readOn = () => {
    most += batch;
    panel.refresh();
  };
  const details = h("div", { className: "cards" });
  /** The names of the lines that were read, and how many of those are drawn. */
  let known = { lines: -1, names: /** @type {Names} */ (() => undefined) };
  let drawn = -1;

  const panel = page.panel(
    async (ask) => {
      const [{ statement: head }] = await select(ask, { service }, "$name: ID!", "statement(name: $name) { from to closedAt actor views adjustments digest }", { name: state.statement });
      if (!head) return undefined;
      await lines.readUpTo(ask, most);
      const [read, whole] = [[...lines.read], lines.whole];
      const shown = [{ contentId: content || null }, ...read.map((line) => (content || line.adjusts !== null ? line : { contentId: line.contentId }))];
      if (known.lines !== read.length) known = { lines: read.length, names: await readNames(ask, service, shown) };
      return { head, read, whole, names: known.names };
    },
    (found) => {
      save.hidden = !found;
      if (!found) return [notice("No such statement", h("a", { className: "button", href: linkTo({ view: "statements" }) }, "See the statements"))];
      const { head, read, whole, names } = found;
      if (drawn !== read.length) details.replaceChildren(...detailCards(page, read, names, whole ? "" : `, in the first ${count(read.length)} lines`));
      drawn = read.length;

      // The server adds up all that the token opens. A part of that is known only once all its lines are read.
      const sums = !content && !group ? head : whole ? (tally(read, () => "")[0] ?? { views: 0, adjustments: 0 }) : undefined;
      const only = content ? [titleLink(content, "", names)] : group ? groupText(group) : [];
      return [
        only.length > 0 ? h("p", { className: "only" }, "Only ", ...only, " · ", h("a", { href: link({ content: "", group: "" }) }, "Show all")) : "",
        figures(
          figure("Views", sums ? count(sums.views) : "", times.span(new Date(head.from), new Date(head.to))),
          figure("Adjustments", sums ? signed(sums.adjustments) : "", "To earlier statements"),
          figure("Total", sums ? count(sums.views + sums.adjustments) : "", ownTitles() ? "Of your titles alone" : ""),
        ),
        footer(
          note(`Closed ${times.moment(new Date(head.closedAt))} by `, h("bdi", {}, head.actor), head.digest && only.length === 0 ? h("span", { className: "digest" }, `SHA-256 of viewcount statement's file: ${head.digest}`) : ""),
          whole ? "" : button("Read more lines", true, readOn),
        ),
      ];
    },
    () => {
      drawn = -1;
      details.replaceChildren();
    },
  );
  const { save, problem } = saveButton(() => lines.save(asker(session.token)));
  return [heading("Statement", idText(state.statement)), card("Summary", "whole", h("div", {}, problem, panel.element), save), details];
}

/** @param {Page} page @param {Line[]} lines @param {Names} names @param {string} cut says that these are not all the lines */
function detailCards({ state: { content } }, lines, names, cut) {
  /** @type {[string, string][]} */
  const columns = [["Views", "number minor"], ["Adjustments", "number"], ["Total", "number strong"]];
  const numbers = (/** @type {{ views: number, adjustments: number }} */ { views, adjustments }) => [count(views), adjustments ? signed(adjustments) : "", count(views + adjustments)];

  const adjusted = tally(lines.filter(({ adjusts }) => adjusts !== null), (line) => [line.contentId, line.episodeId, line.adjusts].join("\n"));
  const adjustments = longTable([["Episode", ""], ["Adjusts", "number"], ["Views", "number strong"]], adjusted, ({ line, adjustments }) => [
    titleLink(line.contentId, line.episodeId, names),
    h("a", { className: "link", href: link({ statement: line.adjusts ?? "" }) }, idText(line.adjusts ?? "")),
    signed(adjustments),
  ]);
  const parts = longTable([[content ? "Episode" : "Title", ""], ...columns], tally(lines, (line) => (content ? line.episodeId : line.contentId)), (sum) => {
    const { contentId, episodeId } = sum.line;
    const name = content ? h("span", { className: "name" }, named(episodeId, names(contentId, episodeId))) : h("a", { className: "name", href: link({ content: contentId }) }, named(contentId, names(contentId)));
    return [name, ...numbers(sum)];
  });
  const byTag = (/** @type {string} */ name) =>
    longTable([[name, ""], ...columns], tally(lines, (line) => valueOf(line, name)), (sum) => [h("bdi", { className: "name" }, valueOf(sum.line, name) || `No ${name}`), ...numbers(sum)]);
  const why = h("p", { className: "note intro" }, "What a late view, an import or a correction has changed in a month that was already closed.");
  return [
    adjusted.length > 0 ? card(`Adjustments${cut}`, "whole", h("div", {}, why, adjustments)) : "",
    card(`By ${content ? "episode" : "title"}${cut}`, "whole", lines.length > 0 ? parts : notice("No views in this statement")),
    ...tagNames(lines).map((name) => card(`By ${name}${cut}`, "half", byTag(name))),
  ];
}

/** A table that grows on request. @template T @param {[string, string][]} columns @param {T[]} items @param {(item: T) => Child[]} cells */
function longTable(columns, items, cells) {
  const rows = h("div");
  let most = 0;
  const grow = () => {
    rows.replaceChildren(table(columns, items.slice(0, (most += rowsAtOnce)).map(cells)));
    more.hidden = most >= items.length;
  };
  const more = footer(button("Show more", true, grow));
  grow();
  return h("div", {}, rows, more);
}
