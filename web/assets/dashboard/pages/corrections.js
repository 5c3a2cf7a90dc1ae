// The record of what admins have changed, in a service or in one title.

import { h, idText } from "../../dom.js";
import { undo } from "../correct.js";
import { count, signed } from "../format.js";
import { ownTitles } from "../groups.js";
import { readNames, titleLink } from "../names.js";
import { button, card, footer, heading, note, notice, table } from "../parts.js";
import { go, params, record } from "../state.js";

/** @import { Names } from "../names.js" @import { Page } from "../page.js" @import { Ask } from "../request.js" */

const pageSize = 25;
const mostScanned = 10_000;

const query = `query Corrections($service: ID!, $content: ID, $first: Int!, $after: String) {
  corrections(serviceId: $service, contentId: $content, first: $first, after: $after) {
    edges { cursor node { id at kind actor reason contentId episodeId views toContentId toEpisodeId from to revertedBy } }
    pageInfo { hasNextPage endCursor }
  }
}`;

/** @type {Record<string, string>} */
const actions = {
  CLEAR: "Cleared", MOVE: "Moved", HIDE: "Hidden", SHOW: "Shown", INCREMENT: "Added", DECREMENT: "Subtracted", IMPORT: "Imported",
  REPAIR: "Repaired", REVERT: "Undid", STATEMENT: "Closed",
};
const undoable = ["CLEAR", "MOVE", "INCREMENT", "DECREMENT"];

/** A correction's cells. A move and a closing have no sign, since they neither add nor take away. @param {Page} page @param {Names | undefined} names @param {any} correction */
function cells(page, names, correction) {
  const { id, at, kind, actor, reason, contentId, episodeId, views, toContentId, toEpisodeId, from, to, revertedBy } = correction;
  const moment = (/** @type {string} */ time) => page.times.moment(new Date(time));
  const dated = [from && `${to || kind === "CLEAR" ? "from" : "dated"} ${moment(from)}`, to && `until ${moment(to)}`].filter(Boolean).join(" ");
  const onclick = () => undo(page, correction, h("span", {}, idText(contentId), ...(episodeId ? [", episode ", idText(episodeId)] : [])));
  return [
    moment(at),
    h("span", { className: "tag" }, actions[kind] ?? kind),
    h("div", {}, contentId ? titleLink(contentId, episodeId, names) : "", toContentId ? note("to ", titleLink(toContentId, toEpisodeId, names)) : note(dated)),
    views ? h(revertedBy ? "s" : "span", {}, (toContentId || kind === "STATEMENT" ? count : signed)(views)) : "",
    h("bdi", {}, reason ?? ""),
    h("bdi", {}, actor),
    revertedBy ? note("Undone") : id && views && undoable.includes(kind) ? h("button", { value: id, onclick }, "Undo…") : "",
  ];
}

/**
 * A page of corrections, and where the next one begins if there may be one. The API lists every kind together,
 * so one kind is picked out here.
 * @param {Ask} ask
 * @param {{ service: string, content?: string, kind: string, after?: string }} asked
 * @returns {Promise<{ nodes: any[], next?: string }>}
 */
async function read(ask, { service, content, kind, after }) {
  const first = kind ? 500 : pageSize + 1;
  /** @type {{ cursor: string, node: { kind: string } }[]} */
  const found = [];
  for (let scanned = first; ; scanned += first) {
    const { edges, pageInfo } = (await ask(query, { service, content, first, after })).corrections;
    found.push(...edges.filter((/** @type {typeof found[0]} */ { node }) => !kind || node.kind === kind));
    after = pageInfo.hasNextPage ? pageInfo.endCursor : undefined;
    if (found.length > pageSize || !after || scanned >= mostScanned) {
      return { nodes: found.slice(0, pageSize).map(({ node }) => node), next: found.length > pageSize ? found[pageSize - 1]?.cursor : after };
    }
  }
}

/** @param {string} ariaLabel @param {[value: string, label: string][]} options @param {string} chosen @param {string} name in the address */
function filter(ariaLabel, options, chosen, name) {
  const select = h("select", { id: `filter-${name}`, className: "filter", ariaLabel }, ...options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
  select.onchange = () => go({ [name]: select.value, after: "" });
  return select;
}

/** @param {Page} page */
export function corrections(page) {
  const { service } = page.state;
  // An admin who is confined to titles may read the record of each, but not the service's.
  const own = ownTitles();
  const content = page.state.content || own?.[0];
  const kind = Object.keys(actions).find((known) => known === params().get("kind")) ?? "";
  /** Where each page after the first begins. */
  let cursors = params().get("after")?.split(" ") ?? [];
  const turn = (/** @type {string[]} */ to) => () => {
    record({ after: (cursors = to).join(" ") });
    panel.refresh();
  };
  const panel = page.panel(
    async (ask) => {
      const here = cursors;
      const { nodes, next } = await read(ask, { service, content, kind, after: here.at(-1) });
      const mentioned = nodes.flatMap((node) => [node, { contentId: node.toContentId, episodeId: node.toEpisodeId }]);
      return { here, nodes, next, names: await readNames(ask, service, mentioned).catch(() => undefined) };
    },
    ({ here, nodes, next, names }) => {
      const turns = footer(button("Newer", here.length > 0, turn(here.slice(0, -1))), button("Older", Boolean(next), turn([...here, next ?? ""])));
      if (nodes.length === 0) {
        const why = next ? `None is among these ${count(mostScanned)}. Older ones may be.` : "Every change that an admin makes is recorded here.";
        return [notice(kind ? "No corrections of this kind" : "No corrections", h("p", {}, why)), next || here.length > 0 ? turns : ""];
      }
      const rows = nodes.map((node) => cells(page, names, node));
      const log = table([["When", "when"], ["Action", "kind"], ["Title", "of"], ["Views", "number strong"], ["Reason", "why"], ["By", "who"], ["Undo", "undo"]], rows);
      log.className = "log";
      return [log, turns];
    },
  );
  const filters = [
    own && own.length > 1 ? filter("Title", own.map((id) => [id, id]), content ?? "", "content") : "",
    filter("Action", [["", "Every action"], ...Object.entries(actions)], kind, "kind"),
  ];
  return [heading(content ? h("span", {}, "Of ", titleLink(content)) : idText(service), "Corrections"), card("Newest first", "whole", panel.element, ...filters)];
}
