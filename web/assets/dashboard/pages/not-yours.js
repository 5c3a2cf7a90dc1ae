// Stands in for a title that the token does not list. Its totals are public, but a studio shows only its own.

import { h, idText } from "../../dom.js";
import { notice } from "../parts.js";
import { askForToken, ownTitles } from "../session.js";
import { linkTo } from "../state.js";

/** @param {import("../page.js").Page} page */
export function notYours({ state: { content } }) {
  const way = ownTitles()?.length
    ? h("a", { className: "button", href: linkTo({ view: "titles" }) }, "See your titles")
    : h("button", { onclick: () => askForToken() }, "Enter another token");
  const body = content
    ? notice("This title is not yours", h("p", {}, "Your token does not list ", idText(content), "."), way)
    : notice("You have no titles", h("p", {}, "Your token lists none."), way);
  return [h("div", { className: "card whole" }, body)];
}
