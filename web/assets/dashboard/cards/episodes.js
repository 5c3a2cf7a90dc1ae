// A title's episodes in reading order: how many readers stay, each one's figures, and those as a file.

import { h, idText, withVars } from "../../dom.js";
import { dayOf, now } from "../calendar.js";
import { Chart } from "../chart.js";
import { download } from "../csv.js";
import { count, holds, percent, plural } from "../format.js";
import { button, card, footer, note, notice, table } from "../parts.js";
import { NoHistory, episodes, span } from "../reports.js";
import { asker, refused } from "../request.js";
import { session } from "../session.js";
import { linkTo, params, record } from "../state.js";

/** @import { Page } from "../page.js" @import { Ask } from "../request.js" @import { State } from "../state.js" */

const batch = 1000;
const mostSearched = 10_000;

/** Totals are public and never expire, so they are shown even where the period's views cannot be. @param {Ask} ask @param {State} state @param {number} most */
async function read(ask, state, most) {
  try {
    const kept = state.period === "all" ? undefined : await span(ask, state);
    return { kept, ...(await episodes(ask, state, kept, most)) };
  } catch (error) {
    if (!refused(error, "FORBIDDEN") && !(error instanceof NoHistory)) throw error;
    return { kept: undefined, ...(await episodes(ask, state, undefined, most)) };
  }
}

/** @param {Page} page */
export function episodesCard(page) {
  const { state } = page;
  let most = batch;
  const chart = new Chart("Drop-off");
  const dropOff = h("div", {}, note("Drop-off: all views of each episode, in reading order"), h("div", { className: "chart" }, chart.element));

  const find = h("input", { className: "filter", autocapitalize: "off", ariaLabel: "Find an episode", placeholder: "Find an episode", dir: "auto", value: params().get("find") ?? "" });
  const wanted = () => (find.value.trim() ? Math.max(most, mostSearched) : most);
  let asked = 0;
  find.oninput = () => {
    record({ find: find.value });
    if (wanted() === asked) panel.redraw();
    else panel.refresh();
  };

  const panel = page.panel(
    (ask) => read(ask, state, (asked = wanted())),
    ({ kept, rows, total }) => {
      const [first] = rows;
      if (!first) return [notice("No episodes", h("p", {}, "An episode is listed from its first view."))];
      const share = (/** @type {number} */ views) => (first.viewCount > 0 ? percent(views / first.viewCount) : "–");
      chart.draw(rows.map(({ episodeId, viewCount }) => ({ name: episodeId, label: episodeId, views: viewCount, remark: `${share(viewCount)} of the first` })));

      const peak = rows.reduce((a, row) => Math.max(a, row.views ?? row.viewCount), 1);
      const text = find.value.trim();
      const found = rows.filter(({ episodeId }) => holds(episodeId, text));
      const cells = found.slice(0, most).map(({ episodeId, viewCount, views }) => [
        withVars(h("a", { className: "name", href: linkTo({ content: state.content, episode: episodeId }) }, idText(episodeId)), { share: (views ?? viewCount) / peak }),
        ...(views === undefined ? [] : [count(views)]),
        count(viewCount),
        share(viewCount),
      ]);
      /** @type {[string, string][]} */
      const period = kept ? [[kept.label, "number strong"]] : [];
      const more = () => {
        most = found.length > most ? most + batch : rows.length + batch;
        panel.refresh();
      };
      const listed = rows.length < total ? `${count(rows.length)} of ${plural(total, "episode")}` : plural(total, "episode");
      return [
        text ? "" : dropOff,
        found.length > 0 ? table([["Episode", ""], ...period, ["All views", "number"], ["Of the first", "number minor"]], cells) : notice("No episode found"),
        footer(note(text ? `${count(found.length)} found in ${listed}` : listed), rows.length < total || found.length > most ? button("Show more", true, more) : ""),
      ];
    },
  );

  const problem = h("p", { className: "reason", role: "alert" });
  const save = h("button", {}, "Download CSV");
  save.onclick = async () => {
    if (save.ariaDisabled === "true") return;
    save.ariaDisabled = "true";
    problem.textContent = await saveFile(state).then(() => "", (error) => `No file was saved. ${whyNot(error)}`);
    save.ariaDisabled = "false";
  };
  return card("Episodes", "whole", h("div", {}, problem, panel.element), find, save);
}

/** @param {Error} error */
function whyNot(error) {
  const totals = "Choose All time for the totals alone.";
  if (error instanceof NoHistory) return `${error.message} ${totals}`;
  if (error.message.includes("the token is expired")) return "Your token has expired. Sign in again with a new one.";
  return refused(error, "FORBIDDEN") ? `This period's views are private. ${totals}` : `The cause: ${error.message}.`;
}

/** It saves the chosen period or nothing, since a file of totals would pass for it. @param {State} state */
async function saveFile(state) {
  const ask = asker(session.token);
  const kept = state.period === "all" ? undefined : await span(ask, state);
  const { rows } = await episodes(ask, state, kept, Infinity);
  const ends = kept ? [kept.from, kept.to < now() ? kept.to : now()] : [];
  const times = ends.map((time) => time.toISOString().replace(/\.\d+/, ""));
  // A span's end is not in it. A browser cuts a long name short, which must not take the period off.
  const days = ends.map((time, i) => dayOf(new Date(time.getTime() - i), state.zone));
  download(`${[...state.content].slice(0, 50).join("")}_${days.join("_") || "all-time"}.csv`, [
    ["service_id", "content_id", "episode_id", "all_views", ...(kept ? ["views", "from", "to"] : [])],
    ...rows.map(({ episodeId, viewCount, views }) => [state.service, state.content, episodeId, viewCount, ...(views === undefined ? [] : [views, ...times])]),
  ]);
}
