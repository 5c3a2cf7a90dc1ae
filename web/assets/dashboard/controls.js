// The inputs above every page: each writes to the address, and is set from it.

import { byId, h } from "../dom.js";
import { dayOf, now } from "./calendar.js";
import { groups, ownGroups, ownTitles } from "./groups.js";
import { groupParts } from "./names.js";
import { search } from "./pages/titles.js";
import { bounds, periods } from "./periods.js";
import { asker } from "./request.js";
import { askForToken, session } from "./session.js";
import { current, filterBy, fromTheTop, go, linkTo } from "./state.js";
import { declared, locked, tagSelects } from "./tags.js";

/** @import { State } from "./state.js" */

const typingMs = 200;

/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (byId(id));

export function bindControls() {
  byId("account").onclick = () => askForToken();
  byId("service").onchange = () => location.assign(linkTo({ service: input("service").value }));
  byId("zone").onchange = () => go({ zone: input("zone").value });
  byId("group").onchange = () => go({ ...fromTheTop, group: input("group").value });
  byId("by").onchange = () => go({ by: input("by").value });
  byId("where").onchange = ({ target }) => target instanceof HTMLSelectElement && go(filterBy(target.name, target.value));

  byId("period").append(...Object.entries(periods).map(([value, { label }]) => h("option", { value }, label)));
  const chooseDates = () => go({ ...fromTheTop, period: "dates", from: input("from").value, to: input("to").value, step: "" });
  byId("period").onchange = () => (input("period").value === "dates" ? chooseDates() : go({ ...fromTheTop, period: input("period").value, from: "", to: "", step: "" }));
  byId("dates").onsubmit = (event) => {
    event.preventDefault();
    chooseDates();
  };

  let typing = 0;
  const showMatches = () => location[current().view === "titles" ? "replace" : "assign"](linkTo({ view: "titles", q: input("q").value }));
  byId("q").oninput = () => {
    clearTimeout(typing);
    typing = window.setTimeout(showMatches, typingMs);
  };
  byId("search").onsubmit = async (event) => {
    event.preventDefault();
    clearTimeout(typing);
    const text = input("q").value.trim();
    // The list of matches says why, if this fails.
    const { found } = await search(asker(session.token), current().service, text).catch(() => ({ found: [] }));
    const [first, second] = found;
    if (!first || (second && first.contentId !== text && (first.name !== text || second.name === text))) return showMatches();
    input("q").value = "";
    location.assign(linkTo({ content: first.contentId }));
  };
}

/** @param {State} state @param {string[]} services */
export function setControls(state, services) {
  byId("account").replaceChildren(session.token ? h("bdi", {}, [session.sub, session.role].filter(Boolean).join(" · ")) : "Sign in");
  byId("service").hidden = byId("tools").hidden = !state.service;
  if (!state.service) return;
  // The address may name a service that the list lacks, being up to a minute old.
  offer("service", [...services, state.service], state.service);
  offer("zone", ["UTC", ...Intl.supportedValuesOf("timeZone"), state.zone], state.zone);

  const tabs = {
    "": ownTitles() ? "Studio" : "Overview",
    titles: "Titles",
    ...((session.role === "admin" || session.role === "analyst") && { statements: "Statements" }),
    ...(session.role === "admin" && { corrections: "Corrections" }),
  };
  const here = state.view || (state.content ? "titles" : "");
  byId("tabs").replaceChildren(...Object.entries(tabs).map(([view, name]) => h("a", { href: linkTo({ view }), ariaCurrent: view === here ? "page" : null }, name)));

  // What is being typed is newer than the address.
  if (document.activeElement !== byId("q") || state.view !== "titles") input("q").value = state.q;
  input("period").value = state.period;
  byId("period").hidden = Boolean(state.view);
  byId("zone").hidden = state.view === "titles";
  byId("dates").hidden = Boolean(state.view) || state.period !== "dates";
  const { from } = bounds(state.period === "all" ? { ...state, period: "30d" } : state);
  const last = new Date(Math.min(now().getTime(), bounds(state).to.getTime() - 1));
  input("from").value = state.period === "dates" ? state.from : dayOf(from, state.zone);
  input("to").value = state.period === "dates" ? state.to : dayOf(last, state.zone);
  offerGroups(state);
  offerTags(state);
}

/** Lists the groups by their kind. @param {State} state */
export function offerGroups({ view, content, group, statement }) {
  const ids = [...new Set([...groups(), group])].filter(Boolean);
  const select = byId("group");
  select.hidden = Boolean((view && !statement) || content) || ids.length === 0 || (ownGroups()?.length === 1 && ids.length === 1);
  const kinds = [...new Set(ids.map((id) => groupParts(id).kind))].map((kind) => ({ kind, ids: ids.filter((id) => groupParts(id).kind === kind) }));
  // A few genres must not be lost below many creators.
  const lists = kinds.sort((a, b) => a.ids.length - b.ids.length).map(({ kind, ids }) => h("optgroup", { label: kind || "group" }, ...ids.map((value) => h("option", { value }, groupParts(value).label))));
  const options = [h("option", { value: "" }, "All titles"), ...lists];
  if (options.length !== select.children.length || options.some((option, i) => !option.isEqualNode(select.children[i] ?? null))) select.replaceChildren(...options);
  input("group").value = group;
}

/** @param {State} state */
function offerTags({ view, by, where }) {
  const names = [...new Set([...declared.map(({ name }) => name), by])].filter(Boolean);
  const option = (/** @type {string} */ name) => h("option", { value: name, selected: name === by, disabled: locked(name) && name !== by }, `By ${name}${locked(name) ? " (needs a token)" : ""}`);
  byId("by").replaceChildren(h("option", { value: "" }, "No breakdown"), ...names.map(option));
  const focused = byId("where").querySelector(":focus")?.ariaLabel;
  const selects = tagSelects(where);
  byId("where").replaceChildren(...selects);
  selects.find(({ ariaLabel }) => ariaLabel === focused)?.focus();
  byId("filtered").hidden = !where;
  byId("tags").hidden = Boolean(view) || (names.length === 0 && !where);
}

/** Options are replaced only when they change, which would close an open list. @param {string} id @param {string[]} values @param {string} chosen */
export function offer(id, values, chosen) {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  const unique = [...new Set(values)];
  if (unique.length !== select.length || unique.some((value, i) => value !== select.options[i]?.value)) {
    select.replaceChildren(...unique.map((value) => h("option", { value }, value)));
  }
  select.value = chosen;
}
