// A title's episodes in reading order: how many readers stay, each one's figures, and those as a file.

import { h, withVars } from "../../dom.js";
import { Legend, breakdownOf, partsOf } from "../breakdown.js";
import { dayOf, now } from "../calendar.js";
import { Chart } from "../chart.js";
import { download } from "../csv.js";
import { count, holds, percent, plural } from "../format.js";
import { named, namedText } from "../names.js";
import { button, card, footer, note, notice, saveButton, table } from "../parts.js";
import { NoHistory, episodes, inPeriod, spanIfAny } from "../reports.js";
import { asker, refused } from "../request.js";
import { session } from "../session.js";
import { linkTo, params, record } from "../state.js";
import { chosenOf, namesIn } from "../tags.js";

/** @import { Page } from "../page.js" @import { EpisodeRow } from "../reports.js" @import { State } from "../state.js" */

const batch = 1000;
const mostSearched = 10_000;

/** @param {Page} page */
export function episodesCard(page) {
  const { state } = page;
  let most = batch;
  const chart = new Chart("Drop-off");
  const [caption, legend] = [note(), new Legend()];
  const dropOff = h("div", {}, caption, h("div", { className: "chart" }, chart.element), legend.element);

  const find = h("input", { className: "filter", autocapitalize: "off", ariaLabel: "Find an episode", placeholder: "Find an episode", dir: "auto", value: params().get("find") ?? "" });
  const wanted = () => (find.value.trim() ? Math.max(most, mostSearched) : most);
  let asked = 0;
  find.oninput = () => {
    record({ find: find.value });
    if (wanted() === asked) panel.redraw();
    else panel.refresh();
  };

  const panel = page.panel(
    (ask) => {
      asked = wanted();
      return inPeriod(ask, state, (kept) => episodes(ask, state, kept, asked));
    },
    ({ kept, rows, total }) => {
      const [first] = rows;
      if (!first) return [notice("No episodes", h("p", {}, "An episode is listed from its first view."))];
      // Totals have no tags, so by a tag the drop-off is that of the period.
      const tagged = kept && (state.by || state.where);
      const size = (/** @type {EpisodeRow} */ row) => (tagged ? (row.views ?? 0) : row.viewCount);
      const share = (/** @type {EpisodeRow} */ row) => (size(first) > 0 ? percent(size(row) / size(first)) : "–");
      const breakdown = kept && state.by ? breakdownOf(state.by, rows.flatMap((row) => row.breakdown ?? [])) : undefined;
      caption.textContent = tagged
        ? "Drop-off: each episode's views in the period, in reading order"
        : `Drop-off: all views of each episode${state.by || state.where ? ", whatever their tags" : ""}, in reading order`;
      chart.draw(rows.map((row) => ({
        name: namedText(row.episodeId, row.name),
        label: row.name ?? row.episodeId,
        views: size(row),
        parts: breakdown && partsOf(breakdown, size(row), (value) => row.breakdown?.find((slice) => slice.value === value)?.views),
        remark: `${share(row)} of the first`,
      })), breakdown?.layers);
      legend.draw(breakdown);

      const peak = rows.reduce((a, row) => Math.max(a, row.views ?? row.viewCount), 1);
      const text = find.value.trim();
      const found = rows.filter(({ episodeId, name }) => holds(episodeId, text) || holds(name ?? "", text));
      const cells = found.slice(0, most).map((row) => [
        withVars(h("a", { className: "name", href: linkTo({ content: state.content, episode: row.episodeId }) }, named(row.episodeId, row.name)), { share: (row.views ?? row.viewCount) / peak }),
        ...(row.views === undefined ? [] : [count(row.views)]),
        count(row.viewCount),
        share(row),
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

  const { save, problem } = saveButton(() => saveFile({ ...state, by: "" }), (error) => whyNot(error, state));
  return card("Episodes", "whole", h("div", {}, problem, panel.element), find, save);
}

/** @param {Error} error @param {State} state */
function whyNot(error, { where }) {
  const totals = `Choose All time${where ? ", with no filter," : ""} for the totals alone.`;
  if (error instanceof NoHistory) return `${error.message} ${totals}`;
  return refused(error, "FORBIDDEN") ? `This period's views are private. ${totals}` : undefined;
}

/** It saves the chosen period or nothing, since a file of totals would pass for it. @param {State} state */
async function saveFile(state) {
  const ask = asker(session.token);
  const kept = await spanIfAny(ask, state);
  const { rows } = await episodes(ask, state, kept, Infinity);
  const ends = kept ? [kept.from, kept.to < now() ? kept.to : now()] : [];
  const times = ends.map((time) => time.toISOString().replace(/\.\d+/, ""));
  // A span's end is not in it. A browser cuts a long name short, which must not take the period off.
  const days = ends.map((time, i) => dayOf(new Date(time.getTime() - i), state.zone));
  const tags = namesIn(state.where);
  const values = tags.map((name) => chosenOf(state.where, name).replaceAll(",", "|"));
  const anyName = rows.some(({ name }) => name);
  download(`${[...state.content].slice(0, 50).join("")}_${days.join("_") || "all-time"}${state.where ? "_filtered" : ""}.csv`, [
    ["service_id", "content_id", "episode_id", "all_views", ...(kept ? ["views", "from", "to"] : []), ...tags.map((name) => `tag_${name}`), ...(anyName ? ["name"] : [])],
    ...rows.map(({ episodeId, name, viewCount, views }) => [state.service, state.content, episodeId, viewCount, ...(views === undefined ? [] : [views, ...times]), ...values, ...(anyName ? [name ?? ""] : [])]),
  ]);
}
