// Stands in for a title or a group that the token does not open. Its totals are public, but a studio shows only its own.

import { h, idText } from "../../dom.js";
import { ownTitles } from "../groups.js";
import { notice } from "../parts.js";
import { askForToken } from "../session.js";
import { linkTo } from "../state.js";

/** @param {import("../page.js").Page} page */
export function notYours({ state: { content, group } }) {
  const way = ownTitles()?.length
    ? h("a", { className: "button", href: linkTo({ view: "titles" }) }, "See your titles")
    : h("button", { onclick: () => askForToken() }, "Enter another token");
  const body = content || group
    ? notice(`This ${content ? "title" : "group"} is not yours`, h("p", {}, "Your token does not open ", idText(content || group), "."), way)
    : notice("You have no titles", h("p", {}, "Your token opens none."), way);
  return [h("div", { className: "card whole" }, body)];
}
