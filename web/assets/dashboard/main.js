// Joins the parts: a change of the address or of the token opens a page, and a timer keeps it fresh.

import { byId, h } from "../dom.js";
import { bindControls, offer, offerGroups, setControls } from "./controls.js";
import { ownGroups, ownTitles, scopeIsKnown, watchGroups } from "./groups.js";
import { watchConnection } from "./live.js";
import { Page } from "./page.js";
import { corrections } from "./pages/corrections.js";
import { overview } from "./pages/overview.js";
import { notYours } from "./pages/not-yours.js";
import { statement } from "./pages/statement.js";
import { statements } from "./pages/statements.js";
import { title } from "./pages/title.js";
import { titles } from "./pages/titles.js";
import { Panel } from "./panel.js";
import { notice } from "./parts.js";
import { resume, session, sessions } from "./session.js";
import { current, misread, params, record } from "./state.js";
import { declare } from "./tags.js";

const refreshMs = 20_000;
const signInPatienceMs = 3000;
const main = byId("page");

/** Undefined until the server has answered, which also tells its time. @type {string[] | undefined} */
let known;
/** @type {Page | undefined} */
let page;
let watched = { service: "", stop: () => {} };
/** @type {{ token: string, service: string, panel: Panel<any> } | undefined} */
let scope;

const services = () => (session.services?.length ? session.services : (known ?? []));

/** A link may carry a token, which must not stay in the address. */
function takeToken() {
  const token = params().get("token");
  if (token) record({ token: "" });
  return token;
}

const checkToken = resume(takeToken());
const welcome = new Panel(
  async (ask) => {
    /** @type {{ services: string[], tags: import("./tags.js").Declaration[] }} */
    const { services: list, tags } = await ask("query Services { services(first: 1000) tags { name values trusted } }");
    declare(tags);
    if (!known) {
      if (!current().service) record({ service: services()[0] ?? list[0] ?? "" });
      // The token decides what the page shows, so it is worth a short wait.
      await Promise.race([checkToken(), new Promise((resolve) => setTimeout(resolve, signInPatienceMs))]);
    }
    return list;
  },
  (list) => {
    known = list;
    if (page) offer("service", [...services(), page.state.service], page.state.service);
    else render();
    const advice = h("p", {}, "A service shows here within a minute of its first view. To see generated traffic, run ", h("code", {}, "viewcount demo"), ".");
    return [notice("No views yet", advice, h("a", { href: "./", className: "button" }, "Count a view in the playground"))];
  },
);
const welcomeCard = h("div", { className: "card whole welcome" }, welcome.element);

function render() {
  if (!known) return;
  const asked = current();
  const allowed = asked.service && (!session.services?.length || session.services.includes(asked.service));
  // With its zone in the address, a shared link gives everyone the same figures.
  const { zone, period } = misread();
  record({ service: allowed ? asked.service : (services()[0] ?? ""), ...(!zone && { zone: asked.zone }) });
  byId("misread").textContent = `${zone} ${period}`.trim();
  const state = current();
  if (state.service && (scope?.token !== session.token || scope.service !== state.service)) {
    scope?.panel.stop();
    const panel = watchGroups(state.service, (titlesChanged) => (titlesChanged ? render() : offerGroups(current())));
    scope = { token: session.token, service: state.service, panel };
  }
  setControls(state, services());
  document.title = [state.statement, state.episode, state.content || state.group, state.service, "viewcount"].filter(Boolean).join(" · ");
  if (!state.service) return;

  if (watched.service !== state.service) {
    // A slow server seems to come and go, so its return must not cut short the reads that are running.
    const stop = watchConnection(state.service, () => [scope?.panel, ...(page?.panels ?? [])].forEach((panel) => panel?.nudge()));
    watched.stop();
    watched = { service: state.service, stop };
  }
  const moved = page && /** @type {const} */ (["view", "content", "episode", "group", "statement"]).some((name) => page?.state[name] !== state[name]);
  page?.close();
  page = new Page(state);
  const focused = document.activeElement?.id ?? "";
  main.replaceChildren(...(scopeIsKnown() ? pageFor(state)(page) : [h("div", { className: "card whole" }, scope?.panel.element ?? "")]));
  // A filter is drawn anew with the page that it changed, and the keyboard stays on it.
  if (document.activeElement === document.body) document.getElementById(focused)?.focus({ preventScroll: true });
  if (moved) scrollTo(0, 0);
  // The link that was followed is gone, so the keyboard goes on from the top of the new page.
  if (moved && document.activeElement === document.body) main.focus({ preventScroll: true });
}

/** @param {import("./state.js").State} state */
function pageFor({ view, content, group, statement: name }) {
  const own = ownTitles();
  if (own && (content ? !own.includes(content) : group ? !ownGroups()?.includes(group) : own.length === 0)) return notYours;
  if (view === "statements") return name ? statement : statements;
  return view === "titles" ? titles : view === "corrections" ? corrections : content ? title : overview;
}

function keepFresh() {
  if (document.hidden) return;
  for (const panel of [welcome, scope?.panel, ...(page?.panels ?? [])]) panel?.keepFresh();
}

main.replaceChildren(welcomeCard);
bindControls();
sessions.addEventListener("change", render);
addEventListener("hashchange", () => {
  const token = takeToken();
  render();
  if (token) resume(token)();
});
document.addEventListener("visibilitychange", keepFresh);
setInterval(keepFresh, refreshMs);
