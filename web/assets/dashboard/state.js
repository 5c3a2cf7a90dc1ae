// What the page shows. It lives in the URL's fragment, so links, reloads and Back all work.

import { isDay } from "./calendar.js";
import { periods } from "./periods.js";
import { filterOf } from "./tags.js";

/**
 * @import { Tag } from "./tags.js"
 * @typedef {{ service: string, content?: string, episode?: string, contents?: string[], group?: string, where?: Tag[] }} Subject
 *   a service, a group, some contents, one content or one episode, and the tags of the views that count
 * @typedef {ReturnType<typeof current>} State
 * @typedef {Record<string, string>} Changes in which an empty value restores the default
 */

const tagPrefix = "tag.";

export const params = () => new URLSearchParams(location.hash.slice(1));

/** A zone's name as the API spells it. The API takes no offsets, which a browser also allows. @param {string} [timeZone] */
function knownZone(timeZone) {
  try {
    const name = new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    return /^[A-Z]/.test(name) ? name : undefined;
  } catch {
    return undefined;
  }
}

export function current() {
  const { service = "", content = "", episode = "", group = "", statement = "", view = "", q = "", by = "", period = "", from = "", to = "", step, zone } = Object.fromEntries(params());
  const known = Object.hasOwn(periods, period) && (period !== "dates" || (isDay(from) && isDay(to)));
  return {
    service,
    content,
    episode,
    group,
    statement,
    view,
    q,
    by,
    where: filterOf([...params()].filter(([name]) => name.startsWith(tagPrefix)).map(([name, values]) => [name.slice(tagPrefix.length), values])),
    period: known ? /** @type {keyof typeof periods} */ (period) : "7d",
    from: from < to ? from : to,
    to: from < to ? to : from,
    step: step === "hour" || step === "day" ? step : undefined,
    zone: knownZone(zone) ?? knownZone() ?? "UTC",
  };
}

/** Says what the address asks for in vain, since the figures then differ from those that its sender saw. */
export function misread() {
  const [zone, period, shown] = [params().get("zone"), params().get("period"), current()];
  return {
    zone: zone && !knownZone(zone) ? `This link's time zone, “${zone}”, is unknown. The figures are in ${shown.zone}.` : "",
    period: period && period !== shown.period ? "This link's period cannot be read. The figures are those of the last 7 days." : "",
  };
}

/** Where the reader is within a page's lists. Another page, or another ranking, starts at their tops. */
export const fromTheTop = { titleRank: "", episodeRank: "", find: "", kind: "", after: "" };

/** The change that filters by a tag, or with no values stops doing so. @param {string} name @param {string} values */
export const filterBy = (name, values) => ({ ...fromTheTop, [tagPrefix + name]: values });

/** The link to the current state with changes. @param {Changes} changes */
export function link(changes) {
  const next = params();
  for (const [name, value] of Object.entries(changes)) {
    if (value) next.set(name, value);
    else next.delete(name);
  }
  return `#${next}`;
}

/** The link to another page, for the same service, period, zone and tags. @param {Changes} place */
export const linkTo = (place) => link({ view: "", q: "", content: "", episode: "", group: "", statement: "", ...fromTheTop, ...place });

/** Follows the user's choice. @param {Changes} changes */
export const go = (changes) => location.assign(link(changes));

/** Records what is already shown, with no redrawing and no stop for Back. @param {Changes} changes */
export const record = (changes) => history.replaceState(null, "", link(changes));
