// Reads a statement's lines, adds them up, and saves them.

import { download } from "./csv.js";
import { count } from "./format.js";
import { readNames } from "./names.js";
import { select } from "./reports.js";

/**
 * @import { Ask } from "./request.js"
 * @import { State } from "./state.js"
 * @import { Tag } from "./tags.js"
 * @typedef {{ contentId: string, episodeId: string, tags: Tag[], adjusts: string | null, views: number }} Line
 */

const mostSaved = 500_000;

const fields = `statement(name: $name) {
  lines(contentId: $title, group: $in, first: 1000, after: $after) { nodes { contentId episodeId tags { name value } adjusts views } pageInfo { hasNextPage endCursor } }
}`;

/** The lines of the statement in the address, of its title or group if it has one. They never change, so each is read once. */
export class Lines {
  /** @type {Line[]} */
  read = [];
  whole = false;
  /** @type {string | undefined} */
  #after;
  #state;

  /** @param {State} state */
  constructor(state) {
    this.#state = state;
  }

  /** @param {Ask} ask @param {number} most */
  async readUpTo(ask, most) {
    const { service, statement, content, group } = this.#state;
    while (!this.whole && this.read.length < most) {
      const after = this.#after;
      const [found] = await select(ask, { service }, "$name: ID!, $title: ID, $in: ID, $after: String", fields, { name: statement, title: content || null, in: group || null, after });
      if (this.whole || after !== this.#after) continue; // a refresh and a download may both have asked for this page
      const { nodes, pageInfo } = found.statement.lines;
      this.read.push(...nodes);
      [this.whole, this.#after] = [!pageInfo.hasNextPage, pageInfo.endCursor];
    }
  }

  /** Saves all of them or none, in the columns of `viewcount statement`, and then their names. @param {Ask} ask */
  async save(ask) {
    const { service, statement, content, group } = this.#state;
    await this.readUpTo(ask, mostSaved);
    if (!this.whole) throw new Error(`it has over ${count(mostSaved)} lines, so choose a group, or run viewcount statement`);
    const names = await readNames(ask, service, this.read);
    const tags = tagNames(this.read);
    download(`${[service, statement, content || group].filter(Boolean).map((part) => [...part].slice(0, 30).join("")).join("_")}.csv`, [
      ["statement", "service_id", "content_id", "episode_id", "views", "adjusts", ...tags.map((name) => `tag_${name}`), "content_name", "episode_name"],
      ...this.read.map((line) => {
        const { contentId, episodeId, views, adjusts } = line;
        return [statement, service, contentId, episodeId, views, adjusts ?? "", ...tags.map((name) => valueOf(line, name)), names(contentId) ?? "", names(contentId, episodeId) ?? ""];
      }),
    ]);
  }
}

/** @param {Line[]} lines */
export const tagNames = (lines) => [...new Set(lines.flatMap(({ tags }) => tags.map(({ name }) => name)))].sort();

/** @param {Line} line @param {string} name */
export const valueOf = ({ tags }, name) => tags.find((tag) => tag.name === name)?.value ?? "";

/** Adds up the lines that share a key, the largest sum first. `line` is the first of each. @param {Line[]} lines @param {(line: Line) => string} keyOf */
export function tally(lines, keyOf) {
  /** @type {Map<string, { line: Line, views: number, adjustments: number }>} */
  const sums = new Map();
  for (const line of lines) {
    const sum = sums.get(keyOf(line)) ?? { line, views: 0, adjustments: 0 };
    sum[line.adjusts === null ? "views" : "adjustments"] += line.views;
    sums.set(keyOf(line), sum);
  }
  return [...sums.values()].sort((a, b) => Math.abs(b.views + b.adjustments) - Math.abs(a.views + a.adjustments));
}
