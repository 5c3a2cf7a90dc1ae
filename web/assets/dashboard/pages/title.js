// One title, or one of its episodes.

import { h, idText } from "../../dom.js";
import { episodesCard } from "../cards/episodes.js";
import { historyCard } from "../cards/history.js";
import { setHidden } from "../correct.js";
import { count } from "../format.js";
import { ownGroups } from "../groups.js";
import { groupText, named, readNames, titleLink } from "../names.js";
import { figure, heading } from "../parts.js";
import { periods } from "../periods.js";
import { NoHistory, select, span, spanParams } from "../reports.js";
import { refused } from "../request.js";
import { session } from "../session.js";
import { linkTo } from "../state.js";

/** @import { Page } from "../page.js" @import { Period } from "../periods.js" */

const redrawMs = 3000;
const mostRanked = 8; // each is a ranking for the server to make

/** @param {Page} page */
export function title(page) {
  const { service, content, episode, where } = page.state;
  const total = h("span");
  const history = historyCard(page, { service, content, episode, where }, uniqueViewers(page), figure("All views", total));

  // A change may be a backfill, so the history is read again and not guessed from the total.
  let timer = 0;
  page.follow(total, [{ service, content, episode, element: total }], () => {
    timer ||= window.setTimeout(() => {
      timer = 0;
      if (total.isConnected) history.panel.nudge();
    }, redrawMs);
  });

  // The ids stand alone until the names come, or if they cannot.
  const [name, parent] = [h("span", {}, idText(episode || content)), h("span", {}, titleLink(content))];
  page.panel(
    (ask) => readNames(ask, service, [{ contentId: content, episodeId: episode }]),
    (names) => {
      update(name, [named(episode || content, names(content, episode))]);
      update(parent, [titleLink(content, "", names)]);
      document.title = [episode && (names(content, episode) ?? episode), names(content) ?? content, service, "viewcount"].filter(Boolean).join(" · ");
      return [];
    },
  );

  if (episode) return [heading(h("span", {}, "Episode of ", parent), name), history.element];
  return [heading("Title", name, session.token ? standing(page) : "", ranks(page)), history.element, episodesCard(page)];
}

/** Leaves what has not changed, and so the focus too. @param {HTMLElement} element @param {Node[]} nodes */
function update(element, nodes) {
  if (element.textContent !== nodes.map((node) => node.textContent).join("")) element.replaceChildren(...nodes);
}

/** The title's groups, with its rank in each and in the service. @param {Page} page */
function ranks(page) {
  const { state } = page;
  const { ranking, label } = /** @type {Period} */ (periods[state.period]);
  const element = h("p", { className: "chips" });
  page.panel(
    async (ask) => {
      /** @type {string[]} */
      const groups = (await select(ask, state, "", "groups"))[0].groups;
      // A title's rank takes neither dates nor tags.
      if (!ranking || state.where) return { groups, places: {} };
      const ranked = groups.slice(0, mostRanked);
      const fields = ranked.map((_, i) => `in${i}: rank(period: $period, timeZone: $zone, group: $in${i})`).join(" ");
      const params = `$period: Period!, $zone: String!, ${ranked.map((_, i) => `$in${i}: ID`)}`;
      const variables = { period: ranking, zone: state.zone, ...Object.fromEntries(ranked.map((id, i) => [`in${i}`, id])) };
      const [places] = await select(ask, state, params, `all: rank(period: $period, timeZone: $zone) ${fields}`, variables).catch(() => [{}]);
      return { groups, places };
    },
    ({ groups, places }) => {
      const place = (/** @type {number | null} */ rank) => (rank ? h("b", { title: `Its rank: ${label}` }, ` #${count(rank)}`) : "");
      const chip = (/** @type {string} */ group, /** @type {number} */ i) => {
        const text = [...groupText(group), place(places[`in${i}`])];
        return (ownGroups()?.includes(group) ?? true) ? h("a", { className: "chip", href: linkTo({ group }) }, ...text) : h("span", { className: "chip" }, ...text);
      };
      update(element, [...(places.all ? [h("span", { className: "chip" }, "Overall", place(places.all))] : []), ...groups.map(chip)]);
      return [];
    },
  );
  return element;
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
