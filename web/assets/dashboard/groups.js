// The service's groups, and the titles that the token is confined to, which follow the catalogue if it names groups.

import { Panel } from "./panel.js";
import { list } from "./reports.js";
import { session } from "./session.js";

/** @import { Ask } from "./request.js" */

const mostGroups = 1000;

/** Undefined until it has been read for this token and service. @type {{ groups: string[], own?: string[] } | undefined} */
let known;

/** The titles that the token is confined to, if it is. */
export const ownTitles = () => (session.groups ? (known?.own ?? []) : session.contents);

/** The groups whose every title a confined token covers. */
export const ownGroups = () => (session.contents ? [] : session.groups);

/** The groups to choose from. */
export const groups = () => ownGroups() ?? known?.groups ?? [];

/** Whether the service may have more groups than are listed. */
export const groupsAreCut = () => !ownGroups() && groups().length >= mostGroups;

/** Whether it is known yet what the token opens. */
export const scopeIsKnown = () => !session.groups || Boolean(known);

/** @param {Ask} ask @param {string} service @param {string} [prefix] @returns {Promise<string[]>} */
export const readGroups = async (ask, service, prefix) =>
  (await ask(`query Groups($service: ID!, $prefix: String) { service(serviceId: $service) { groups(prefix: $prefix, first: ${mostGroups}) } }`, { service, prefix })).service.groups;

/** @param {Ask} ask @param {string} service @returns {Promise<NonNullable<typeof known>>} */
async function read(ask, service) {
  const { groups: claimed, contents } = session;
  if (claimed) {
    const own = new Set();
    for (const group of claimed) for (const { contentId } of (await list(ask, { service, group }, "contentId", Infinity)).rows) own.add(contentId);
    return { groups: [], own: contents ? contents.filter((id) => own.has(id)) : [...own] };
  }
  const first = contents ? [] : await readGroups(ask, service);
  // Creators sort before genres, and a large site has enough of them to fill the list.
  return { groups: first.length < mostGroups ? first : [...new Set([...first, ...(await readGroups(ask, service, "genre:"))])] };
}

/** Starts afresh, for the present token. @param {string} service @param {(titlesChanged: boolean) => void} onRead */
export function watchGroups(service, onRead) {
  known = undefined;
  return new Panel(
    (ask) => read(ask, service),
    (next) => {
      const titlesChanged = JSON.stringify(next.own) !== JSON.stringify(known?.own);
      known = next;
      onRead(titlesChanged);
      return [""];
    },
  );
}
