// The closed statements, and for an admin the closing of the next.

import { h, idText } from "../../dom.js";
import { now } from "../calendar.js";
import { closeMonth, monthsToClose } from "../close.js";
import { count, signed } from "../format.js";
import { ownTitles } from "../groups.js";
import { button, card, footer, heading, note, notice, table } from "../parts.js";
import { select } from "../reports.js";
import { session } from "../session.js";
import { linkTo } from "../state.js";

/** @import { Page } from "../page.js" */

const batch = 12;

/** @param {Page} page */
export function statements(page) {
  const { state: { service, zone }, times } = page;
  let most = batch;
  const showMore = () => {
    most += batch;
    panel.refresh();
  };
  const close = h("button", { className: "primary" }, "Close a month…");
  const next = h("div", { className: "actions" });
  const panel = page.panel(
    async (ask) => (await select(ask, { service }, "$first: Int!", "historySince statements(first: $first) { name from to views adjustments }", { first: Math.min(most + 1, 1000) }))[0],
    ({ historySince, statements: closed }) => {
      const months = monthsToClose(closed[0] && new Date(closed[0].to), new Date(historySince), zone);
      const running = months.find(({ to }) => to > now());
      const offer = session.role !== "admin" || ownTitles() ? "" : running ? note(`${running.name} can be closed from ${times.moment(running.to)}.`) : close;
      if (offer !== next.firstChild) next.replaceChildren(offer);
      close.onclick = () => closeMonth(page, months);

      if (closed.length === 0) return [notice("No statements yet", h("p", {}, "When an admin closes a month, its figures are fixed and shown here."))];
      const rows = closed.slice(0, most).map((/** @type {any} */ { name, from, to, views, adjustments }) => [
        h("a", { className: "name", href: linkTo({ view: "statements", statement: name }) }, idText(name), h("span", { className: "note" }, times.span(new Date(from), new Date(to)))),
        count(views),
        signed(adjustments),
        count(views + adjustments),
      ]);
      return [
        table([["Statement", ""], ["Views", "number minor"], ["Adjustments", "number"], ["Total", "number strong"]], rows),
        footer(note(ownTitles() ? "Of your titles alone" : ""), closed.length > most ? button("Show more", true, showMore) : ""),
      ];
    },
    () => next.replaceChildren(),
  );
  return [heading(idText(service), "Statements", next), card("Latest first", "whole", panel.element)];
}
