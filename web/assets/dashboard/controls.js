// The inputs above every page: each writes to the address, and is set from it.

import { byId, h } from "../dom.js";
import { dayOf, now } from "./calendar.js";
import { search } from "./pages/titles.js";
import { bounds, periods } from "./periods.js";
import { asker } from "./request.js";
import { askForToken, ownTitles, session } from "./session.js";
import { current, fromTheTop, go, linkTo } from "./state.js";

/** @import { State } from "./state.js" */

const typingMs = 200;

/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (byId(id));

export function bindControls() {
  byId("account").onclick = () => askForToken();
  byId("service").onchange = () => location.assign(linkTo({ service: input("service").value }));
  byId("zone").onchange = () => go({ zone: input("zone").value });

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
    if (!found[0] || (found.length > 1 && found[0] !== text)) return showMatches();
    input("q").value = "";
    location.assign(linkTo({ content: found[0] }));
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

  const tabs = { "": ownTitles() ? "Studio" : "Overview", titles: "Titles", ...(session.role === "admin" && { corrections: "Corrections" }) };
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
