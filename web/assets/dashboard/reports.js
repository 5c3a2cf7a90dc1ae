// Reads a subject's views over time, and lists titles and episodes.

import { dayMs, now } from "./calendar.js";
import { timesIn } from "./format.js";
import { bounds, periods } from "./periods.js";
import { refused } from "./request.js";

/**
 * @import { Ask } from "./request.js"
 * @import { State, Subject } from "./state.js"
 * @typedef {{ from: Date, to: Date }} Bounds
 * @typedef {Bounds & { label: string, keptSince?: Date }} Span `keptSince` is set where expiry has cut it short
 * @typedef {Bounds & { views: number, partial: boolean, parts?: number[] }} Interval
 * @typedef {{ value: string | null, views: number }} Slice
 * @typedef {{ episodeId: string, name: string | null, viewCount: number, views?: number, breakdown?: Slice[] }} EpisodeRow
 */

/** A period that has no figures, which is not the same as 0. */
export class NoHistory extends Error {}

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** The part of the chosen period whose history is kept. @param {Ask} ask @param {State} state @returns {Promise<Span>} */
export async function span(ask, state) {
  const { service } = await ask("query Since($service: ID!) { service(serviceId: $service) { historySince } }", { service: state.service });
  const [since, { from, to }, { date }] = [new Date(service.historySince), bounds(state), timesIn(state.zone)];
  if (to <= since) throw new NoHistory(`History before ${date(since)} has expired. Its views are still in the totals.`);
  if (from > now()) throw new NoHistory("These dates have not come yet.");
  if (from < since) return { from: since, to, label: `Since ${date(since)}`, keptSince: since };
  return { from, to, label: state.period === "dates" ? "In these dates" : periods[state.period].label };
}

/** The span to read beside the totals. For All time the totals do, unless tags are asked for, which only history has. @param {Ask} ask @param {State} state */
export const spanIfAny = async (ask, state) => (state.period === "all" && !state.where && !state.by ? undefined : span(ask, state));

/**
 * Reads a list with the period's views. Totals are public and never expire, so it is read with those alone where it must be.
 * @template T @param {Ask} ask @param {State} state @param {(kept?: Span) => Promise<T>} read
 */
export async function inPeriod(ask, state, read) {
  try {
    const kept = await spanIfAny(ask, state);
    return { kept, ...(await read(kept)) };
  } catch (error) {
    if (!refused(error, "FORBIDDEN") && !(error instanceof NoHistory)) throw error;
    return { kept: undefined, ...(await read()) };
  }
}

/**
 * Selects fields of a subject. Several contents give an object each, from as many requests as the limits need.
 * @param {Ask} ask
 * @param {Subject} subject
 * @param {string} params those of the fields
 * @param {string} fields
 * @param {object} [variables]
 * @returns {Promise<any[]>}
 */
export async function select(ask, subject, params, fields, variables) {
  const { service, content, episode, contents, group } = subject;
  const [own, root] =
    content && episode ? ["$content: ID!, $episode: ID!", "episode(serviceId: $service, contentId: $content, episodeId: $episode)"]
    : content ? ["$content: ID!", "content(serviceId: $service, contentId: $content)"]
    : contents ? ["$contents: [ID!]!", "contents(serviceId: $service, contentIds: $contents)"]
    : [group ? "$group: ID!" : "", "service(serviceId: $service)"];
  const ofGroup = group && !content && !contents;
  try {
    const query = `query Select($service: ID! ${own} ${params}) { of: ${root} { ${ofGroup ? `group(groupId: $group) { ${fields} }` : fields} } }`;
    const { of } = await ask(query, { service, content, episode, contents, group, ...variables });
    return [ofGroup ? of.group : of].flat();
  } catch (error) {
    if (!refused(error, "LIMIT_EXCEEDED") || !contents?.[1]) throw error;
    const half = (/** @type {string[]} */ contents) => select(ask, { service, contents }, params, fields, variables);
    return [...(await half(contents.slice(0, contents.length / 2))), ...(await half(contents.slice(contents.length / 2)))];
  }
}

export const spanParams = "$from: Time!, $to: Time!";
export const whereParam = "$where: [Tag!]";

/** @param {Ask} ask @param {Subject} subject @param {Bounds} bounds */
export const views = async (ask, subject, { from, to }) =>
  from < to ? sum((await select(ask, subject, `${spanParams}, ${whereParam}`, "views(from: $from, to: $to, where: $where)", { from, to, where: subject.where })).map(({ views }) => views)) : 0;

/**
 * The hours or days of a span, up to now. They add up to its views, since the API's whole intervals are cut at its ends.
 * @param {Ask} ask @param {Subject} subject @param {Bounds} bounds @param {"hour" | "day"} step @param {string} zone
 * @returns {Promise<Interval[]>}
 */
export async function history(ask, subject, { from, to }, step, zone) {
  const end = Math.min(to.getTime(), Math.max(now().getTime(), from.getTime() + 1));
  const fields = "history(from: $from, to: $to, step: $step, timeZone: $zone, where: $where) { start views }";
  /** @type {Map<number, number>} */
  const byStart = new Map();
  // A request has at most 1,000 intervals. The day that two share is read twice, and kept once.
  for (let start = from.getTime(); start < end; start += 900 * dayMs) {
    const variables = { from: new Date(start), to: new Date(Math.min(end, start + 900 * dayMs)), step: step.toUpperCase(), zone, where: subject.where };
    const parts = await select(ask, subject, `${spanParams}, ${whereParam}, $step: Step!, $zone: String!`, fields, variables);
    parts[0]?.history.forEach((/** @type {any} */ { start }, /** @type {number} */ i) => byStart.set(Date.parse(start), sum(parts.map(({ history }) => history[i].views))));
  }
  const intervals = [...byStart].map(([start, views], i, all) => {
    const next = all[i + 1]?.[0];
    return { from: new Date(start), to: new Date(next ?? to), views, partial: !next && to > now() };
  });
  const [first] = intervals;
  if (first && first.from < from) Object.assign(first, { from, partial: true, views: await views(ask, subject, { from, to: first.to }) });
  return intervals;
}

/**
 * The first titles of a service or a group, by id.
 * @param {Ask} ask @param {Subject} subject @param {string} fields @param {number} most
 * @param {{ search?: string, prefix?: string }} [narrowed] for a service
 * @returns {Promise<{ rows: any[], more: boolean }>}
 */
export async function list(ask, subject, fields, most, narrowed) {
  const [params, args] = narrowed ? ["$search: String, $prefix: String", "search: $search, prefix: $prefix"] : ["", ""];
  const connection = `contents(first: $first, after: $after, ${args}) { nodes { ${fields} } pageInfo { hasNextPage endCursor } }`;
  const rows = [];
  for (let after; ; ) {
    const [{ contents }] = await select(ask, subject, `$first: Int!, $after: String, ${params}`, connection, { first: Math.min(most - rows.length, 1000), after, ...narrowed });
    rows.push(...contents.nodes);
    if (!contents.pageInfo.hasNextPage || rows.length >= most) return { rows, more: contents.pageInfo.hasNextPage };
    after = contents.pageInfo.endCursor;
  }
}

/**
 * A title's episodes in reading order. With a span they have their views in it, divided by the tag `by` if there is one.
 * @param {Ask} ask @param {Subject & { by?: string }} title @param {Bounds | undefined} bounds @param {number} most
 * @returns {Promise<{ rows: EpisodeRow[], total: number }>}
 */
export async function episodes(ask, { service, content, where, by }, bounds, most) {
  const inSpan = `views(from: $from, to: $to, where: $where) ${by ? "breakdown(by: $by, from: $from, to: $to, where: $where) { value views }" : ""}`;
  const fields = `episodes(first: $first, after: $after, orderBy: POSITION) {
    totalCount pageInfo { hasNextPage endCursor } nodes { episodeId name viewCount ${bounds ? inSpan : ""} }
  }`;
  const params = `$first: Int!, $after: String, ${bounds ? `${spanParams}, ${whereParam}, ${by ? "$by: String!" : ""}` : ""}`;
  const rows = [];
  for (let first = 1000, after; ; ) {
    try {
      const [{ episodes: page }] = await select(ask, { service, content }, params, fields, { first, after, from: bounds?.from, to: bounds?.to, where, by });
      rows.push(...page.nodes);
      if (!page.pageInfo.hasNextPage || rows.length >= most) return { rows, total: page.totalCount };
      after = page.pageInfo.endCursor;
    } catch (error) {
      // A longer span allows fewer episodes at a time.
      if (!refused(error, "LIMIT_EXCEEDED") || first === 1) throw error;
      first = Math.ceil(first / 4);
    }
  }
}
