// The most viewed titles and episodes, a page at a time.

import { h, withVars } from "../../dom.js";
import { count } from "../format.js";
import { ownTitles } from "../groups.js";
import { named, titleLink } from "../names.js";
import { Pager, lastRank, offsetOf, pageSize } from "../pager.js";
import { card, footer, note, notice, table } from "../parts.js";
import { bounds, periods } from "../periods.js";
import { NoHistory, list, select, span } from "../reports.js";
import { askRanking, refused } from "../request.js";

/**
 * @import { Page } from "../page.js"
 * @import { Period } from "../periods.js"
 * @import { Span } from "../reports.js"
 * @import { Ask } from "../request.js"
 * @import { Subject } from "../state.js"
 * @typedef {object} Entry
 * @property {number} rank
 * @property {number} [views] absent where history is private
 * @property {number | null} previousRank
 * @property {number | null} [previousViews] null where the period before is unknown
 * @property {{ contentId: string, episodeId?: string, name: string | null, viewCount: number, content?: { name: string | null } }} of
 * @typedef {{ asOf: string, entries: Entry[] }} Ranking
 */

/** @param {Page} page @param {Subject} subject @param {"Title" | "Episode"} kind */
export function rankingCard(page, subject, kind) {
  const { state, times } = page;
  const { service, contents: among, group, where } = subject;
  const period = /** @type {Period} */ (periods[state.period]);
  // Totals have no tags, so under a filter All time is all the history that is kept.
  const bySpan = !period.ranking || (state.period === "all" && Boolean(where));
  const byTotals = state.period === "all" && !bySpan;
  const [field, of] = kind === "Title" ? ["topContents", "content { contentId name viewCount }"] : ["topEpisodes", "episode { contentId episodeId name viewCount content { name } }"];
  const query = `query Top($service: ID!, $period: Period! = LAST_24_HOURS, $from: Time, $to: Time, $zone: String!, $among: [ID!], $group: ID, $where: [Tag!], $offset: Int!, $first: Int!, $figures: Boolean!) {
    top: ${field}(serviceId: $service, period: $period, from: $from, to: $to, timeZone: $zone, among: $among, group: $group, where: $where, offset: $offset, first: $first) {
      asOf entries { rank previousRank ... @include(if: $figures) { views previousViews } of: ${of} }
    }
  }`;
  /** @param {Ask} ask @param {number} offset @param {Span} [kept] */
  const readPage = async (ask, offset, kept) => {
    const when = kept && bySpan ? { from: kept.from, to: new Date(Math.min(kept.to.getTime(), bounds({ ...state, period: "24h" }).to.getTime())) } : { period: period.ranking };
    const variables = { service, ...when, zone: state.zone, among, group, where, offset, first: Math.min(pageSize + 1, lastRank - offset) };
    return { .../** @type {Ranking} */ ((await askRanking(ask, query, variables)).top), offset };
  };
  /** A creator's hidden titles. If this fails, the ranking only lacks a remark. @param {Ask} ask */
  const readHidden = async (ask) => {
    const fields = "contentId name hidden";
    const own = among ? select(ask, subject, "", fields) : ownTitles() && list(ask, subject, fields, 1000).then(({ rows }) => rows);
    return ((await own?.catch(() => [])) ?? []).filter(({ hidden }) => hidden);
  };
  const pager = new Pager(`${kind.toLowerCase()}Rank`, () => panel.refresh());
  const asOfNote = note();

  const panel = page.panel(
    async (ask) => {
      // No other period reaches past the shortest history.
      const kept = bySpan || state.period === "last-month" ? await span(ask, state) : undefined;
      if (kept?.keptSince && !bySpan) throw new NoHistory(`History before ${times.date(kept.keptSince)} has expired, so last month cannot be ranked.`);
      try {
        const [ranking, hidden] = await Promise.all([pageOrLast((offset) => readPage(ask, offset, kept), pager.offset), readHidden(ask)]);
        return { ...ranking, hidden, label: kept?.label ?? period.label };
      } catch (error) {
        if (bySpan && refused(error, "LIMIT_EXCEEDED") && error.message.includes("days of history")) return undefined;
        throw error;
      }
    },
    (found) => {
      if (!found) return [notice("Too long to rank", h("p", {}, `Choose a shorter period${where ? ", or no tags" : ""}.`))];
      const { asOf, entries, offset, hidden, label } = found;
      pager.arrived(offset, entries.length > pageSize);
      asOfNote.textContent = `As of ${times.clock(new Date(asOf))}`;
      const shown = entries.slice(0, pageSize);
      const tickers = shown.map(({ of }) => ({ service, content: of.contentId, episode: of.episodeId, element: h("span", {}, count(of.viewCount)) }));
      page.follow(query, byTotals ? [] : tickers);
      const most = shown[0]?.views;
      const compared = most ? shown.every(({ previousViews }) => previousViews !== null) : shown.some(({ previousRank }) => previousRank !== null);
      const rows = shown.map((entry, i) => [
        count(entry.rank),
        compared ? movement(entry) : "",
        withVars(titleLink(entry.of.contentId, entry.of.episodeId, (_, episode) => (episode ? entry.of : (entry.of.content ?? entry.of)).name), { share: (entry.views ?? 0) / (most ?? 1) }),
        entry.views === undefined ? "" : count(entry.views),
        tickers[i]?.element ?? "",
      ]);
      /** @type {[string, string][]} */
      const columns = [["#", "rank"], ["Change", compared ? "change" : "absent"], [kind, ""], [label, most ? "number strong" : "absent"], ["All views", "number minor"]];
      const leftOut = hidden.length > 0 && ["Left out of rankings by an admin, and still counting: ", ...hidden.flatMap(({ contentId, name }, i) => [i ? ", " : "", named(contentId, name)])];
      const unseen = most === undefined ? note("Ranked by views in the period, which are private.") : "";
      if (rows.length > 0) return [table(columns.slice(0, byTotals ? 4 : 5), rows), unseen, leftOut ? note(...leftOut) : ""];
      if (leftOut) return [notice("Hidden from rankings", h("p", {}, ...leftOut))];
      return [notice(where ? "No views with these tags" : "No views in this period", h("p", {}, `New views can take a minute to be ranked${among ? "" : ", and hidden titles are left out"}.`))];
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
