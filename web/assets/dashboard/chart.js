// Views in a row of steps. Everything is placed in fractions of the plot, so resizing needs no script.
// To a keyboard or a screen reader the plot is a slider over its points.

import { h, withVars } from "../dom.js";
import { spaced, valueAxis } from "./axes.js";
import { count, plural, shortCount } from "./format.js";

/**
 * @typedef {object} Point
 * @property {string} name
 * @property {string} label for the axis, or ""
 * @property {number} [views] missing where its time has not come
 * @property {number[]} [parts] its views in each layer
 * @property {number} [earlier] what it is compared with
 * @property {string} [remark]
 * @property {boolean} [partial]
 * @property {number} [key] keeps it selected when the points shift
 */

/** @typedef {{ label: string, colour: string }} Layer `colour` is a class */

const mostBars = 100;

export class Chart {
  #marks = h("div", { className: "marks" });
  #band = h("div", { className: "band", hidden: true });
  #cursor = h("div", { className: "cursor" });
  element = h("div", { className: "plot", tabIndex: 0, role: "slider", ariaValueMin: "0" }, this.#marks, this.#band, this.#cursor);

  /** @type {(Point & { x: number, y: number })[]} */
  #points = [];
  /** @type {Layer[]} */
  #layers = [];
  #index = 0;
  /** The keys at which a selection began and ends. @type {(number | undefined)[]} */
  #ends = [];
  #onSelect;

  /** @param {string} name @param {(range?: [first: number, last: number]) => void} [onSelect] lets points be selected */
  constructor(name, onSelect) {
    const { element } = this;
    element.ariaLabel = name;
    element.classList.toggle("selectable", Boolean(onSelect));
    this.#onSelect = onSelect;
    element.onpointermove = element.onpointerdown = ({ type, clientX, pointerId, buttons }) => {
      const { left, width } = element.getBoundingClientRect();
      this.#point(Math.floor(((clientX - left) / width) * this.#points.length));
      if (buttons !== 1) return;
      if (type === "pointerdown") element.setPointerCapture(pointerId);
      if (element.hasPointerCapture(pointerId)) this.#select(type === "pointermove");
    };
    element.onkeydown = (event) => {
      const page = Math.ceil(this.#points.length / 7);
      const move = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -page, PageUp: page, Home: -Infinity, End: Infinity }[event.key];
      if (event.key === "Escape") this.deselect();
      if (!(move || (onSelect && event.key === " ")) || event.altKey || event.metaKey) return;
      event.preventDefault();
      if (!move || (event.shiftKey && this.#ends[1] !== this.#points[this.#index]?.key)) this.#select(false);
      this.#point(this.#index + (move ?? 0));
      if (event.shiftKey) this.#select(true);
    };
  }

  /** @param {Point[]} points @param {Layer[]} layers from the bottom up */
  draw(points, layers = []) {
    this.#layers = layers;
    const n = points.length;
    const index = n === this.#points.length ? this.#index : points.findLastIndex(({ views }) => views !== undefined);
    const { ticks, height } = valueAxis(points.flatMap(({ views = 0, earlier = 0 }) => [views, earlier]));
    this.#points = points.map((point, i) => ({ ...point, x: (i + 0.5) / n, y: height(point.views ?? 0) }));

    const rules = ticks.map((value) => withVars(h("div", { className: "rule" }, h("span", {}, shortCount(value))), { y: height(value) }));
    const labels = spaced(this.#points).map(({ x, label }) => withVars(h("span", {}, label), { x }));
    const earlier = this.#points.flatMap(({ x, earlier }) => (earlier === undefined ? [] : [{ x, y: height(earlier) }]));
    const whole = n > mostBars ? area : bars;
    // Each layer is drawn from 0 to its top, in front of those above it.
    const upTo = (/** @type {number} */ i) => this.#points.map((point) => ({ ...point, y: height(topOf(point, i)) }));
    const stack = layers.map(({ colour }, i) => h("div", { className: `layer ${colour}` }, whole(upTo(i), height(0)))).reverse();
    this.#marks.replaceChildren(...rules, ...(stack.length > 0 ? stack : [whole(this.#points, height(0))]), drawing(line(earlier, "earlier")), h("div", { className: "times" }, ...labels));
    this.element.ariaValueMax = String(n - 1);
    this.#point(index);
    this.#showSelection();
  }

  deselect() {
    this.#ends = [];
    this.#showSelection();
  }

  /** @param {boolean} extend */
  #select(extend) {
    const key = this.#points[this.#index]?.key;
    this.#ends = [extend ? (this.#ends[0] ?? key) : key, key];
    this.#showSelection();
  }

  #showSelection() {
    if (!this.#onSelect) return;
    const [first = -1, last = -1] = this.#ends.map((end) => this.#points.findIndex(({ key }) => key === end)).sort((a, b) => a - b);
    withVars(this.#band, { x: first / this.#points.length, size: (last - first + 1) / this.#points.length }).hidden = first < 0;
    this.#onSelect(first < 0 ? undefined : [first, last]);
  }

  /** @param {number} index */
  #point(index) {
    this.#index = Math.max(0, Math.min(this.#points.length - 1, index));
    const point = this.#points[this.#index];
    if (!point) return;
    const views = point.views === undefined ? "not yet" : plural(point.views, "view");
    this.element.ariaValueNow = String(this.#index);
    const parts = this.#layers.flatMap(({ label, colour }, i) => (point.parts?.[i] ? { colour, text: `${label}: ${count(point.parts[i])}` } : []));
    this.element.ariaValueText = [`${point.name}: ${views}`, point.remark, ...parts.map(({ text }) => text)].filter(Boolean).join(", ");
    this.#cursor.classList.toggle("flipped", point.x > 0.5);
    const tip = h("div", { className: "tip" }, h("b", {}, views), h("p", {}, point.name), h("p", {}, point.remark ?? ""));
    tip.append(...parts.map(({ colour, text }) => h("p", { className: colour }, text)));
    withVars(this.#cursor, { x: point.x, y: point.y }).replaceChildren(tip);
  }
}

/** Where a layer ends. A correction can leave a part below 0, so the others share the point's views. @param {Point} point @param {number} layer */
function topOf({ views = 0, parts = [] }, layer) {
  const upTo = (/** @type {number} */ end) => parts.slice(0, end).reduce((a, part) => a + Math.max(part, 0), 0);
  return upTo(parts.length) > 0 ? (views * upTo(layer + 1)) / upTo(parts.length) : views;
}

/** @typedef {{ x: number, y: number, partial?: boolean }} Place */

/** @param {Place[]} points @param {number} zero */
function bars(points, zero) {
  const bar = (/** @type {Place} */ { y, partial }) =>
    withVars(h("i", { className: `${y < zero ? "negative" : ""} ${partial ? "partial" : ""}` }), { from: Math.min(y, zero), size: Math.abs(y - zero) });
  return h("div", { className: "bars" }, ...points.map(bar));
}

/** An end that is partial is dotted. @param {Place[]} points @param {number} zero */
function area(points, zero) {
  const edge = 0.5 / points.length;
  const fill = line([{ x: edge, y: zero }, ...points, { x: 1 - edge, y: zero }], "fill");
  return drawing(fill, line(points.filter(({ partial }) => !partial), ""), line(points.slice(0, 2), "partial"), line(points.slice(-2), "partial"));
}

/** @param {Place[]} points @param {string} kind */
const line = (points, kind) => svg("polyline", { class: kind, points: points.map(({ x, y }) => `${x * 1000},${(1 - y) * 1000}`).join(" ") });

/** @param {Element[]} lines */
function drawing(...lines) {
  const element = svg("svg", { viewBox: "0 0 1000 1000", preserveAspectRatio: "none" });
  element.append(...lines);
  return element;
}

/** @param {string} tag @param {Record<string, string>} attributes */
function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
