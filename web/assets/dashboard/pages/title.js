// One title, or one of its episodes.

import { h, idText } from "../../dom.js";
import { episodesCard } from "../cards/episodes.js";
import { historyCard } from "../cards/history.js";
import { setHidden } from "../correct.js";
import { count } from "../format.js";
import { figure, heading, titleLink } from "../parts.js";
import { NoHistory, select, span, spanParams } from "../reports.js";
import { refused } from "../request.js";
import { session } from "../session.js";
import { linkTo } from "../state.js";

/** @import { Page } from "../page.js" */

const redrawMs = 3000;

/** @param {Page} page */
export function title(page) {
  const { service, content, episode } = page.state;
  const total = h("span");
  const history = historyCard(page, { service, content, episode }, uniqueViewers(page), figure("All views", total));

  // A change may be a backfill, so the history is read again and not guessed from the total.
  let timer = 0;
  page.follow(total, [{ service, content, episode, element: total }], () => {
    timer ||= window.setTimeout(() => {
      timer = 0;
      if (total.isConnected) history.panel.nudge();
    }, redrawMs);
  });

  if (episode) return [heading(h("span", {}, "Episode of ", titleLink(content)), idText(episode)), history.element];
  return [heading("Title", idText(content), session.token ? standing(page) : ""), history.element, episodesCard(page)];
}

/** @param {Page} page */
function uniqueViewers(page) {
  const label = "Unique viewers";
  let last = "";
  const { element } = page.panel(
    async (ask) => {
      try {
        const { from, to } = await span(ask, page.state);
        const [{ uniqueViewers }] = await select(ask, page.state, spanParams, "uniqueViewers(from: $from, to: $to)", { from, to });
        return figure(label, (last = count(uniqueViewers)), uniqueViewers > 0 ? "Estimated, by whole days" : "Only views with a viewer id count");
      } catch (error) {
        // The chart below explains these two.
        if (refused(error, "FORBIDDEN") || error instanceof NoHistory) return figure(label, "");
        if (last) return figure(label, h("span", { className: "stale" }, last), "Out of date");
        const { message } = /** @type {Error} */ (error);
        return figure(label, "", message.includes("--unique-viewers") ? "Needs --unique-viewers" : "Could not load");
      }
    },
    (drawn) => [drawn],
  );
  element.classList.add("small");
  return element;
}

/** Whether the title is hidden, and what an admin can do about it. @param {Page} page */
function standing(page) {
  const toggle = h("button");
  const { element } = page.panel(
    async (ask) => /** @type {boolean} */ ((await select(ask, page.state, "", "hidden"))[0].hidden),
    (hidden) => {
      const tag = hidden ? h("span", { className: "tag" }, "Hidden from rankings") : "";
      if (session.role !== "admin") return [tag];
      toggle.textContent = hidden ? "Show in rankings…" : "Hide from rankings…";
      toggle.onclick = () => setHidden(page, !hidden);
      const log = h("a", { className: "button", href: linkTo({ view: "corrections", content: page.state.content }) }, "Its corrections");
      return [h("div", { className: "actions" }, tag, log, toggle)];
    },
  );
  element.classList.add("small");
  return element;
}
