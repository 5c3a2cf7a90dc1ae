// Today, hour by hour, against yesterday.

import { h } from "../../dom.js";
import { timeLabels } from "../axes.js";
import { Legend, divide } from "../breakdown.js";
import { addDays, dayOf, floor, hourMs, now, quarterMs, startOf } from "../calendar.js";
import { Chart } from "../chart.js";
import { count, growth } from "../format.js";
import { card, figure, figures } from "../parts.js";
import { history, select, sum, views } from "../reports.js";

/** @import { Page } from "../page.js" @import { Ask } from "../request.js" @import { State, Subject } from "../state.js" */

/** @param {Ask} ask @param {Subject} subject @param {State} state */
async function read(ask, subject, state) {
  const { zone } = state;
  const totals = await select(ask, subject, "", "viewCount");
  const midnight = (/** @type {number} */ days) => startOf(addDays(dayOf(now(), zone), days), zone);
  const [yesterday, today, tomorrow] = [midnight(-1), midnight(0), midnight(1)];
  // History is kept by the quarter hour, so the two days are compared up to the last whole one.
  const until = floor(now(), quarterMs);
  const sameTime = new Date(Math.min(today.getTime(), until.getTime() - (today.getTime() - yesterday.getTime())));
  const [hours, sofar, before] = await Promise.all([
    history(ask, subject, { from: yesterday, to: tomorrow }, "hour", zone),
    views(ask, subject, { from: today, to: until }),
    views(ask, subject, { from: yesterday, to: sameTime }),
  ]);
  const todays = hours.filter(({ from }) => from >= today);
  return {
    breakdown: await divide(ask, state, subject, { from: today, to: tomorrow }, "hour", todays),
    total: sum(totals.map(({ viewCount }) => viewCount)),
    starts: Array.from({ length: (tomorrow.getTime() - today.getTime()) / hourMs }, (_, i) => new Date(today.getTime() + i * hourMs)),
    today: todays,
    yesterday: hours.filter(({ from }) => from < today),
    change: before > 0 ? sofar / before - 1 : undefined,
    until,
  };
}

/** @param {Page} page @param {Subject} subject */
export function todayCard(page, subject) {
  const { times } = page;
  const chart = new Chart("Views today and yesterday");
  const top = figures();
  const slices = new Legend();
  const body = h("div", {}, top, h("div", { className: "chart" }, chart.element), slices.element);
  const panel = page.panel(
    (ask) => read(ask, subject, page.state),
    ({ total, starts, today, yesterday, change, until, breakdown }) => {
      const compared = change === undefined ? "" : h("span", {}, h("b", { className: change < 0 ? "down" : "up" }, growth(change)), " on yesterday, ", h("time", {}, `by ${times.clock(until)}`));
      top.replaceChildren(
        figure("Today so far", count(sum(today.map(({ views }) => views))), compared),
        figure("Yesterday", count(sum(yesterday.map(({ views }) => views)))),
        figure("All views", count(total)),
      );
      const labels = timeLabels(starts, true, times);
      chart.draw(starts.map((start, i) => {
        const earlier = yesterday.find(({ from }) => times.hour(from) === times.hour(start))?.views;
        const remark = earlier === undefined ? "" : `${count(earlier)} yesterday`;
        return { name: times.clock(start), label: labels[i] ?? "", views: today[i]?.views, parts: today[i]?.parts, partial: today[i]?.partial, earlier, remark };
      }), breakdown?.layers);
      slices.draw(breakdown);
      return [body];
    },
  );
  const legend = h("p", { className: "legend note" }, page.state.by ? "" : h("span", {}, "Today"), h("span", { className: "earlier" }, "Yesterday"));
  return card("Today against yesterday", "wide", panel.element, legend);
}
