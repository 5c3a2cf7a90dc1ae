// Closes a month, in the chosen zone. Each statement starts where the last one ended.

import { h } from "../dom.js";
import { addDays, dayMs, dayOf, monthOf, now, startOf } from "./calendar.js";
import { mayHaveLanded } from "./correct.js";
import { hinted, openDialog } from "./dialog.js";
import { plural } from "./format.js";
import { asker } from "./request.js";
import { session } from "./session.js";

/** @import { Page } from "./page.js" @typedef {{ name: string, from: Date, to: Date }} Month */

const mostOffered = 24;

const mutation = `mutation Close($service: ID!, $name: ID!, $from: Time!, $to: Time!) {
  done: closeStatement(serviceId: $service, name: $name, from: $from, to: $to) { views adjustments }
}`;

/** @param {Date} time within it @param {string} zone @returns {Month} */
function monthAt(time, zone) {
  const first = monthOf(dayOf(time, zone));
  return { name: first.slice(0, 7), from: startOf(first, zone), to: startOf(monthOf(addDays(first, 31)), zone) };
}

/**
 * The months that could be closed next, the latest first: the one after the last statement, or else any whose history is whole.
 * @param {Date | undefined} lastEnd @param {Date} historySince @param {string} zone
 */
export function monthsToClose(lastEnd, historySince, zone) {
  // The last month may have ended at another zone's midnight, up to 26 hours from this one's.
  if (lastEnd && lastEnd >= historySince) return [{ ...monthAt(new Date(lastEnd.getTime() + 2 * dayMs), zone), from: lastEnd }];
  if (lastEnd) return [{ ...monthAt(historySince, zone), from: historySince }]; // what lies between has expired
  const before = (/** @type {Month} */ { from }) => monthAt(new Date(from.getTime() - 1), zone);
  const months = [];
  for (let month = before(monthAt(now(), zone)); month.from >= historySince && months.length < mostOffered; month = before(month)) months.push(month);
  return months.length > 0 ? months : [monthAt(now(), zone)];
}

/** @param {Page} page @param {Month[]} months */
export function closeMonth(page, months) {
  const { state: { service, zone }, times } = page;
  const choice = h("select", {}, ...months.map(({ name }) => h("option", {}, name)));
  const chosen = () => /** @type {Month} */ (months[choice.selectedIndex]);
  const [span, odd] = [h("p", { className: "outcome" }), h("p", { className: "warning" })];
  const describe = () => {
    const { from, to } = chosen();
    span.textContent = `From ${times.moment(from)} to ${times.moment(to)} (${zone})`;
    odd.textContent = "This is not a whole month in this time zone. If the last statement followed another zone, cancel and choose that one.";
    odd.hidden = monthAt(from, zone).from.getTime() === from.getTime();
  };
  choice.onchange = describe;
  describe();
  openDialog({
    title: "Close a month",
    body: [
      h("p", {}, "This fixes the month's figures for good. Whatever changes them later becomes an adjustment in the next statement."),
      hinted("Month", choice, months.length > 1 ? "A month before the first statement can never be closed." : ""),
      span,
      odd,
    ],
    action: "Close the month",
    async submit() {
      const month = chosen();
      const { done } = await asker(session.token)(mutation, { service, ...month }).catch((error) => {
        throw mayHaveLanded(error) ? new Error(`${error.message}. It may still be closing. Try again to find out: it closes only once.`) : error;
      });
      page.changed(`Closed ${month.name}, with ${plural(done.views, "view")}.`);
    },
  });
}
