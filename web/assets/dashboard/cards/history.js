// A subject's views in the chosen period. An admin can select part of a title's chart, and clear it.

import { h } from "../../dom.js";
import { timeLabels } from "../axes.js";
import { Legend, divide } from "../breakdown.js";
import { dayMs, hourMs } from "../calendar.js";
import { Chart } from "../chart.js";
import { clearViews } from "../clear.js";
import { count, plural } from "../format.js";
import { card, figure, figures, note, notice } from "../parts.js";
import { bounds } from "../periods.js";
import { history, span, sum } from "../reports.js";
import { session } from "../session.js";
import { record } from "../state.js";

/**
 * @import { Page } from "../page.js"
 * @import { Interval } from "../reports.js"
 * @import { Subject } from "../state.js"
 */

/** @param {Page} page @param {Subject} subject @param {Node[]} more figures to show beside the period's */
export function historyCard(page, subject, ...more) {
  const { state, times } = page;
  const { from, to } = bounds(state);
  const length = to.getTime() - from.getTime();
  const mayBeHourly = length <= 990 * hourMs; // a history has at most 1,000 intervals
  /** @type {"hour" | "day"} */
  let step = mayBeHourly && (state.step ? state.step === "hour" : length < 8 * dayMs) ? "hour" : "day";

  /** @type {Interval[]} */
  let shown = [];
  const selection = session.role === "admin" && subject.content ? selectionBar(page, subject) : undefined;
  const chart = new Chart("Views over time", selection && ((range) => selection.show(range ? shown.slice(range[0], range[1] + 1) : [], () => chart.deselect())));
  const [own, remark] = [h("div", { className: "group" }), note()];
  const legend = new Legend();
  const plotted = h("div", {}, h("div", { className: "chart" }, chart.element), legend.element, selection?.element ?? "");

  const panel = page.panel(
    async (ask) => {
      const kept = await span(ask, state);
      const intervals = await history(ask, subject, kept, step, state.zone);
      return { kept, intervals, breakdown: await divide(ask, state, subject, kept, step, intervals) };
    },
    ({ kept, intervals, breakdown }) => {
      const start = intervals.findIndex(({ views }) => views !== 0);
      shown = state.period === "all" ? intervals.slice(Math.max(start, 0)) : intervals;
      const name = step === "hour" ? times.fullHour : times.fullDay;
      const best = shown.reduce((a, b) => (b.views > a.views ? b : a));
      own.replaceChildren(
        figure(kept.label, count(sum(shown.map(({ views }) => views)))),
        best.views > 0 ? figure(`Best ${step}`, count(best.views), name(best.from)) : "",
      );
      remark.textContent = kept.keptSince ? `History is kept from ${times.date(kept.keptSince)}. Earlier and undated views are only in the totals.` : "";
      if (start < 0) return [notice("No views in this period", h("p", {}, subject.where ? "None has the chosen tags." : subject.content ? "Ids are matched exactly, case and spaces included." : "")), remark];

      const labels = timeLabels(shown.map(({ from }) => from), step === "hour", times);
      chart.draw(shown.map(({ from, views, parts, partial }, i) => {
        const part = i === shown.length - 1 ? "so far" : `from ${times.clock(from)}`;
        return { key: from.getTime(), name: name(from), label: labels[i] ?? "", views, parts, partial, remark: partial ? part : "" };
      }), breakdown?.layers);
      legend.draw(breakdown);
      return [plotted, remark];
    },
    () => own.replaceChildren(),
  );

  const choice = (/** @type {"hour" | "day"} */ value, /** @type {string} */ text) => {
    const onchange = () => {
      record({ step: (step = value) });
      chart.deselect();
      panel.reload();
    };
    return h("label", {}, h("input", { type: "radio", name: "step", checked: step === value, onchange }), text);
  };
  const steps = h("div", { className: "choices", role: "radiogroup", ariaLabel: "Step", hidden: !mayBeHourly }, choice("hour", "Hourly"), choice("day", "Daily"));
  return { panel, element: card("Views over time", "whole", h("div", {}, figures(own, ...more), panel.element), steps) };
}

/** Says what a selection holds, and offers to clear it. @param {Page} page @param {Subject} subject */
function selectionBar(page, subject) {
  const text = h("p", { role: "status" });
  const clear = h("button", { className: "danger" }, "Clear these views…");
  return {
    element: h("div", { className: "selection" }, text, clear),
    /** @param {Interval[]} chosen @param {() => void} onCleared */
    show(chosen, onCleared) {
      const [from, to] = [chosen[0]?.from, chosen.at(-1)?.to];
      const says = from && to
        ? `${plural(sum(chosen.map(({ views }) => views)), "view")} from ${page.times.moment(from)} to ${page.times.moment(to)}`
        : "To select a spike, drag across the chart, or use Shift and the arrow keys.";
      if (text.textContent !== says) text.textContent = says;
      text.className = from ? "" : "note";
      clear.hidden = !from;
      clear.onclick = () => from && to && clearViews(page, subject, { from, to }, onCleared);
    },
  };
}
