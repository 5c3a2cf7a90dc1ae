// The pieces that pages are made of.

import { h } from "../dom.js";

/** @typedef {Node | string} Child */

/** @param {string} title @param {Child[]} details */
export const notice = (title, ...details) => h("div", { className: "notice" }, h("h3", {}, title), ...details);

/** @param {Child[]} text */
export const note = (...text) => h("p", { className: "note" }, ...text);

/** @param {string} title @param {"whole" | "wide" | "half" | "narrow"} width @param {Child} body @param {Child[]} controls */
export const card = (title, width, body, ...controls) =>
  h("section", { className: `card ${width}`, ariaLabel: title }, h("header", {}, h("h2", {}, title), ...controls), body);

/** @param {Child} above @param {Child} title @param {Child[]} rest */
export const heading = (above, title, ...rest) =>
  h("header", { className: "heading" }, h("div", {}, h("p", { className: "label" }, above), h("h1", {}, title)), ...rest);

/** @param {string} label @param {Child} value @param {Child} [detail] */
export const figure = (label, value, detail = "") =>
  h("div", { className: "figure" }, h("p", { className: "label" }, label), h("p", { className: "value" }, value), note(detail));

/** @param {Child[]} all */
export const figures = (...all) => h("div", { className: "figures" }, ...all);

/** @param {[label: string, className: string][]} columns @param {Child[][]} rows */
export function table(columns, rows) {
  const head = h("tr", {}, ...columns.map(([label, className]) => h("th", { className, scope: "col" }, label)));
  const row = (/** @type {Child[]} */ cells) => h("tr", {}, ...columns.map(([, className], i) => h("td", { className }, cells[i] ?? "")));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows.map(row)));
}

/** It is marked, and not made, disabled, so that it can keep the focus. @param {string} text @param {boolean} enabled @param {() => void} act */
export const button = (text, enabled, act) => h("button", { ariaDisabled: String(!enabled), onclick: () => enabled && act() }, text);

/** @param {Child[]} all */
export const footer = (...all) => h("footer", {}, ...all);

/** A button that saves a file, and the place where it says why it could not. @param {() => Promise<void>} saveFile @param {(error: Error) => string | undefined} [explain] */
export function saveButton(saveFile, explain) {
  const problem = h("p", { className: "reason", role: "alert" });
  const save = h("button", {}, "Download CSV");
  const why = (/** @type {Error} */ error) =>
    error.message.includes("the token is expired") ? "Your token has expired. Sign in again with a new one." : (explain?.(error) ?? `The cause: ${error.message}.`);
  save.onclick = async () => {
    if (save.ariaDisabled === "true") return;
    save.ariaDisabled = "true";
    problem.textContent = await saveFile().then(() => "", (error) => `No file was saved. ${why(error)}`);
    save.ariaDisabled = "false";
  };
  return { save, problem };
}
