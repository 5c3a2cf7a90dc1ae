// The tags that the server declares, and the inputs that choose among them.

import { h } from "../dom.js";
import { session } from "./session.js";

/**
 * @typedef {{ name: string, value: string }} Tag
 * @typedef {{ name: string, values: string[], trusted: boolean }} Declaration
 */

/** @type {Declaration[]} */
export let declared = [];

/** @param {Declaration[]} tags */
export const declare = (tags) => void (declared = tags);

/** The values that a view can count under. @param {string} name */
export const valuesOf = (name) => [...new Set([...(declared.find((tag) => tag.name === name)?.values ?? []), "other"])];

/** Whether figures by a tag need a token that the reader lacks. @param {string} name */
export const locked = (name) => declared.some((tag) => tag.name === name && tag.trusted) && session.role !== "analyst" && session.role !== "admin";

/** A filter's values for one tag, as the address has them. No value holds a comma. @param {Tag[] | undefined} where @param {string} name */
export const chosenOf = (where = [], name) => where.flatMap((tag) => (tag.name === name ? tag.value : [])).join(",");

/** The names that a filter has. @param {Tag[]} [where] */
export const namesIn = (where = []) => [...new Set(where.map(({ name }) => name))];

/** @param {[name: string, values: string][]} chosen @returns {Tag[] | undefined} */
export function filterOf(chosen) {
  const where = chosen.flatMap(([name, values]) => values.split(",").filter(Boolean).map((value) => ({ name, value })));
  return where.length > 0 ? where : undefined;
}

/** One choice for each tag. What a link asks for is among them even if it is not declared, so that it can be undone. @param {Tag[]} [where] */
export const tagSelects = (where) =>
  [...new Set([...declared.map(({ name }) => name), ...namesIn(where)])].map((name) => {
    const chosen = chosenOf(where, name);
    const option = (/** @type {string} */ value) =>
      h("option", { value, selected: value === chosen, disabled: locked(name) && value !== chosen }, `${name}: ${value.replaceAll(",", " or ")}${locked(name) ? " (needs a token)" : ""}`);
    const values = [...new Set([...valuesOf(name), chosen])].filter(Boolean);
    return h("select", { name, className: "by-tag", ariaLabel: `Filter by ${name}` }, h("option", { value: "" }, `Any ${name}`), ...values.map(option));
  });
