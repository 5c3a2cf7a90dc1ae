// The most viewed titles and episodes, a page at a time.

import { h, idText, withVars } from "../../dom.js";
import { count } from "../format.js";
import { Pager, lastRank, offsetOf, pageSize } from "../pager.js";
import { card, footer, note, notice, table, titleLink } from "../parts.js";
import { periods } from "../periods.js";
import { NoHistory, select, span } from "../reports.js";
import { askRanking } from "../request.js";

/**
 * @import { Page } from "../page.js"
 * @import { Ask } from "../request.js"
 * @import { Subject } from "../state.js"
 * @typedef {object} Entry
 * @property {number} rank
 * @property {number} [views] absent where history is private
 * @property {number | null} previousRank
 * @property {number | null} [previousViews] null where the period before is unknown
 * @property {{ contentId: string, episodeId?: string, viewCount: number }} of
 * @typedef {{ asOf: string, entries: Entry[] }} Ranking
 */

/** @param {Page} page @param {Subject} subject @param {"Title" | "Episode"} kind */
export function rankingCard(page, { service, contents: among }, kind) {
  const { state, times } = page;
  // The API ranks only its own periods.
  const period = state.period === "dates" ? "7d" : state.period;
  const [field, of] = kind === "Title" ? ["topContents", "content { contentId viewCount }"] : ["topEpisodes", "episode { contentId episodeId viewCount }"];
  const query = `query Top($service: ID!, $period: Period!, $zone: String!, $among: [ID!], $offset: Int!, $first: Int!, $figures: Boolean!) {
    top: ${field}(serviceId: $service, period: $period, timeZone: $zone, among: $among, offset: $offset, first: $first) {
      asOf entries { rank previousRank ... @include(if: $figures) { views previousViews } of: ${of} }
    }
  }`;
  /** @param {Ask} ask @param {number} offset */
  const readPage = async (ask, offset) => {
    const variables = { service, period: periods[period].ranking, zone: state.zone, among, offset, first: Math.min(pageSize + 1, lastRank - offset) };
    return { .../** @type {Ranking} */ ((await askRanking(ask, query, variables)).top), offset };
  };
  const pager = new Pager(`${kind.toLowerCase()}Rank`, () => panel.refresh());
  const asOfNote = note();

  const panel = page.panel(
    async (ask) => {
      // No other period reaches past the shortest history.
      const { keptSince } = period === "last-month" ? await span(ask, state) : {};
      if (keptSince) throw new NoHistory(`History before ${times.date(keptSince)} has expired, so last month cannot be ranked.`);
      const [ranking, own] = await Promise.all([
        pageOrLast((offset) => readPage(ask, offset), pager.offset),
        // If this fails, the ranking only lacks a remark.
        among ? select(ask, { service, contents: among }, "", "contentId hidden").catch(() => []) : [],
      ]);
      return { ...ranking, hidden: own.filter(({ hidden }) => hidden).map(({ contentId }) => contentId) };
    },
    ({ asOf, entries, offset, hidden }) => {
      pager.arrived(offset, entries.length > pageSize);
      asOfNote.textContent = `As of ${times.clock(new Date(asOf))}${period === state.period ? "" : ". A date range cannot be ranked, so this is the last 7 days."}`;
      const shown = entries.slice(0, pageSize);
      const tickers = shown.map(({ of }) => ({ service, content: of.contentId, episode: of.episodeId, element: h("span", {}, count(of.viewCount)) }));
      page.follow(query, period === "all" ? [] : tickers);
      const most = shown[0]?.views;
      const compared = most ? shown.every(({ previousViews }) => previousViews !== null) : shown.some(({ previousRank }) => previousRank !== null);
      const rows = shown.map((entry, i) => [
        count(entry.rank),
        compared ? movement(entry) : "",
        withVars(titleLink(entry.of.contentId, entry.of.episodeId), { share: (entry.views ?? 0) / (most ?? 1) }),
        entry.views === undefined ? "" : count(entry.views),
        tickers[i]?.element ?? "",
      ]);
      /** @type {[string, string][]} */
      const columns = [["#", "rank"], ["Change", compared ? "change" : "absent"], [kind, ""], [periods[period].label, most ? "number strong" : "absent"], ["All views", "number minor"]];
      const leftOut = hidden.length > 0 && ["Left out of rankings by an admin, and still counting: ", ...hidden.flatMap((id, i) => [i ? ", " : "", idText(id)])];
      const unseen = most === undefined ? note("Ranked by views in the period, which are private.") : "";
      if (rows.length > 0) return [table(columns.slice(0, period === "all" ? 4 : 5), rows), unseen, leftOut ? note(...leftOut) : ""];
      if (leftOut) return [notice("Hidden from rankings", h("p", {}, ...leftOut))];
      return [notice("No views in this period", h("p", {}, `New views can take a minute to be ranked${among ? "" : ", and hidden titles are left out"}.`))];
    },
    () => asOfNote.replaceChildren(),
  );
  return card(`Top ${kind.toLowerCase()}s`, "half", h("div", {}, panel.element, footer(asOfNote, pager.element)));
}

/**
 * The page at an offset or, if the ranking ends before it, the last one. The API does not say how long a ranking is.
 * @template {Ranking} T
 * @param {(offset: number) => Promise<T>} read
 * @param {number} wanted
 */
async function pageOrLast(read, wanted) {
  for (let low = 0, high = wanted, offset = wanted; ; offset = offsetOf((low + high) / 2 + 1)) {
    const page = await read(offset);
    if (page.entries.length === 0 && offset > low) high = offset - pageSize;
    else if (page.entries.length > pageSize && offset < high) low = offset + pageSize;
    else return page;
  }
}

/** How far it has moved since the period before. @param {Entry} entry */
function movement({ rank, previousRank }) {
  const places = previousRank === null ? undefined : previousRank - rank;
  const [className, text, name] =
    places === undefined ? ["new", "New", "New"]
    : places > 0 ? ["up", `▲ ${count(places)}`, `Up ${places}`]
    : places < 0 ? ["down", `▼ ${count(-places)}`, `Down ${-places}`]
    : ["", "–", "No change"];
  return h("span", { className, role: "img", ariaLabel: name, title: `${name} since the period before` }, text);
}
