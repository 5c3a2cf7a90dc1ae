// Divides a chart by one tag: the layers that it is drawn in, and the legend that gives each value's share.

import { h } from "../dom.js";
import { hourMs, now } from "./calendar.js";
import { count, percent } from "./format.js";
import { history, select, spanParams, sum, whereParam } from "./reports.js";
import { filterBy, link } from "./state.js";
import { valuesOf } from "./tags.js";

/**
 * @import { Layer } from "./chart.js"
 * @import { Bounds, Interval, Slice } from "./reports.js"
 * @import { Ask } from "./request.js"
 * @import { State, Subject } from "./state.js"
 * @typedef {{ by: string, slices: Slice[], layers: (Layer & { value?: string })[] }} Breakdown the layer without a value holds the rest
 */

const colours = 6;

/** Adds up slices by their value, and gives the largest a layer each. @param {string} by @param {Slice[]} all @returns {Breakdown} */
export function breakdownOf(by, all) {
  /** @type {Map<string | null, number>} */
  const sums = new Map();
  for (const { value, views } of all) sums.set(value, (sums.get(value) ?? 0) + views);
  const slices = [...sums].map(([value, views]) => ({ value, views })).sort((a, b) => b.views - a.views);
  const values = valuesOf(by);
  const drawn = slices.flatMap(({ value }) => (value !== null && values.includes(value) ? value : [])).slice(0, colours);
  // Where the colours go round, a value has the same one in every chart.
  const layers = drawn.map((value, i) => ({ value, label: value, colour: `colour-${values.length > colours ? i : values.indexOf(value)}` }));
  const rest = slices.length - drawn.length;
  return { by, slices, layers: rest ? [...layers, { label: rest === 1 && sums.has(null) ? `No ${by}` : "The rest", colour: "colour-rest" }] : layers };
}

/** A point's views in each layer. @param {Breakdown} breakdown @param {number} total @param {(value: string) => number | undefined} viewsOf */
export function partsOf({ layers }, total, viewsOf) {
  const parts = layers.flatMap(({ value }) => (value === undefined ? [] : (viewsOf(value) ?? 0)));
  return parts.length < layers.length ? [...parts, total - sum(parts)] : parts;
}

/**
 * Reads the breakdown that the address asks for, if any, and gives each interval its parts.
 * @param {Ask} ask @param {State} state @param {Subject} subject @param {Bounds} bounds @param {"hour" | "day"} step @param {Interval[]} intervals
 */
export async function divide(ask, { by, zone }, subject, bounds, step, intervals) {
  if (!by) return undefined;
  const variables = { by, where: subject.where, from: bounds.from, to: new Date(Math.min(bounds.to.getTime(), now().getTime() + hourMs)) };
  const found = await select(ask, subject, `${spanParams}, ${whereParam}, $by: String!`, "breakdown(by: $by, from: $from, to: $to, where: $where) { value views }", variables);
  const breakdown = breakdownOf(by, found.flatMap(({ breakdown }) => breakdown));
  const others = subject.where?.filter(({ name }) => name !== by) ?? [];
  const read = async (/** @type {string} */ value) => /** @type {const} */ ([value, await history(ask, { ...subject, where: [...others, { name: by, value }] }, bounds, step, zone)]);
  const histories = new Map(await Promise.all(breakdown.layers.flatMap(({ value }) => (value === undefined ? [] : read(value)))));
  intervals.forEach((interval, i) => (interval.parts = partsOf(breakdown, interval.views, (value) => histories.get(value)?.[i]?.views)));
  return breakdown;
}

/** Every slice, with a link that filters by it. */
export class Legend {
  element = h("ul", { className: "slices", hidden: true });

  /** @param {Breakdown} [breakdown] */
  draw({ by, slices, layers } = { by: "", slices: [], layers: [] }) {
    const total = sum(slices.map(({ views }) => views));
    const focused = this.element.querySelector(":focus")?.getAttribute("href");
    const item = (/** @type {Slice} */ { value, views }) => {
      const className = layers.find((layer) => layer.value === value)?.colour ?? "colour-rest";
      const text = [h("bdi", {}, value ?? `No ${by}`), " ", h("b", {}, count(views)), " ", total > 0 ? percent(views / total) : ""];
      return h("li", { className }, value === null ? h("span", {}, ...text) : h("a", { href: link(filterBy(by, value)), title: "Show only these views" }, ...text));
    };
    this.element.hidden = slices.length === 0;
    this.element.ariaLabel = `Views by ${by}`;
    this.element.replaceChildren(...slices.map(item));
    [...this.element.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}
