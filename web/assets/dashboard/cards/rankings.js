// The most viewed titles and episodes, a page at a time.

import { h, withVars } from "../../dom.js";
import { count } from "../format.js";
import { button, card, footer, note, notice, table, titleLink } from "../parts.js";
import { periods } from "../periods.js";
import { NoHistory, span } from "../reports.js";
import { askRanking } from "../request.js";

/**
 * @import { Page } from "../page.js"
 * @import { Subject } from "../state.js"
 * @typedef {object} Entry
 * @property {number} rank
 * @property {number} [views] absent where history is private
 * @property {number | null} previousRank
 * @property {number | null} [previousViews] null where the period before is unknown
 * @property {{ contentId: string, episodeId?: string, viewCount: number }} of
 * @typedef {{ asOf: string, entries: Entry[] }} Ranking
 */

const pageSize = 10;
const lastRank = 1000;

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
  let offset = 0;
  const turn = (/** @type {number} */ to) => () => {
    offset = to;
    panel.refresh();
  };

  const panel = page.panel(
    async (ask) => {
      const variables = { service, period: periods[period].ranking, zone: state.zone, among, offset, first: Math.min(pageSize + 1, lastRank - offset) };
      // No other period reaches past the shortest history.
      const { keptSince } = period === "last-month" ? await span(ask, state) : {};
      if (keptSince) throw new NoHistory(`History before ${times.date(keptSince)} has expired, so last month cannot be ranked.`);
      return { .../** @type {Ranking} */ ((await askRanking(ask, query, variables)).top), from: variables.offset };
    },
    ({ asOf, entries, from }) => {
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
      return [
        rows.length > 0 ? table(columns.slice(0, period === "all" ? 4 : 5), rows) : notice("No views in this period", h("p", {}, "New views can take a minute to be ranked.")),
        footer(
          note(`As of ${times.clock(new Date(asOf))}`, period === state.period ? "" : ". A date range cannot be ranked, so this is the last 7 days."),
          button("Previous", from > 0, turn(from - pageSize)),
          button("Next", entries.length > pageSize, turn(from + pageSize)),
        ),
      ];
    },
  );
  return card(`Top ${kind.toLowerCase()}s`, "half", panel.element);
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
