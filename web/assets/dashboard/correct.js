// An admin's corrections. Each asks for a reason, which the server records.

import { h, idText } from "../dom.js";
import { openDialog } from "./dialog.js";
import { plural } from "./format.js";
import { episodes, views } from "./reports.js";
import { asker } from "./request.js";
import { session } from "./session.js";

/** @import { Page } from "./page.js" @import { Bounds } from "./reports.js" @import { Subject } from "./state.js" */

const reasonInput = () => h("input", { required: true, pattern: ".*\\S.*", maxLength: 250, autofocus: true });

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const clearQuery = `mutation Clear($service: ID!, $content: ID!, $episode: ID, $from: Time, $to: Time, $reason: String!, $key: ID!) {
  done: clearViews(serviceId: $service, contentId: $content, episodeId: $episode, from: $from, to: $to, reason: $reason, idempotencyKey: $key) { views }
}`;

/** @param {Page} page @param {Subject} subject @param {Bounds} bounds @param {() => void} onCleared */
export function clearViews(page, { service, content = "", episode }, bounds, onCleared) {
  const ask = asker(session.token);
  const reason = reasonInput();
  const whole = h("option", { value: episode ?? "" }, episode || "Every episode");
  const target = h("select", {}, whole);
  // The key stays until its fate is known, so that of all the tries whose answers were lost, one at most clears.
  let key = newKey();
  /** @type {{ episode: string | null, reason: string }[]} */
  let unanswered = [];
  /** @param {typeof unanswered[0]} choice @returns {Promise<number | undefined>} the views cleared; nothing if another try has the key */
  const clear = (choice) =>
    ask(clearQuery, { service, content, ...bounds, ...choice, key }).then(
      ({ done }) => Math.abs(done.views),
      (error) => {
        if (!error.message.includes("idempotencyKey was already used")) throw error;
        return undefined;
      },
    );

  // A spike is usually one episode's. If these reads fail, the choice only lacks its figures.
  views(ask, { service, content, episode }, bounds).then((held) => whole.append(`: ${plural(held, "view")}`), () => {});
  if (!episode) {
    episodes(ask, { service, content }, bounds, 10_000).then(({ rows }) => {
      const viewed = rows.filter(({ views = 0 }) => views > 0).sort((a, b) => (b.views ?? 0) - (a.views ?? 0));
      target.append(...viewed.slice(0, 20).map(({ episodeId, views = 0 }) => h("option", { value: episodeId }, `${episodeId}: ${plural(views, "view")}`)));
    }, () => {});
  }

  const span = `from ${page.times.moment(bounds.from)} to ${page.times.moment(bounds.to)} (${page.state.zone})`;
  const dialog = openDialog({
    title: "Clear views",
    body: [
      h("p", {}, "This takes away every view of ", idText(content), `, in the episodes chosen below, ${span}, real ones included. It cannot be undone.`),
      h("label", {}, "Episode", target),
      h("label", {}, "Reason", reason),
    ],
    action: "Clear views",
    danger: true,
    async submit() {
      const chosen = { episode: target.value || null, reason: reason.value.trim() };
      // Once one try is known to hold the key, sending each again finds which, and clears nothing more.
      for (const choice of [chosen, ...unanswered]) {
        const cleared = await clear(choice).catch((error) => {
          if (["BAD_USER_INPUT", "FORBIDDEN", "LIMIT_EXCEEDED"].includes(error.code)) throw error;
          unanswered.push(choice);
          throw new Error(`${error.message}. It may have gone through. Try again to find out: it clears only once.`);
        });
        if (cleared === undefined) continue;
        [key, unanswered] = [newKey(), []];
        onCleared();
        const views = plural(cleared, "view");
        page.changed(`${choice === chosen ? "Cleared" : "Your earlier try went through, and cleared"} ${views}. Rankings follow within a minute.`);
        if (choice.episode === chosen.episode || !choice.episode) return;
        throw new Error(`Your earlier try went through, and cleared ${views} of the episode ${choice.episode}. Press again to clear your new choice too.`);
      }
    },
  });
  dialog.addEventListener("close", () => {
    if (unanswered.length > 0) page.changed("A clearing got no answer, and may have gone through. If it did, it is listed under Corrections.");
  });
}

/** @param {Page} page @param {boolean} hidden */
export function setHidden(page, hidden) {
  const { service, content } = page.state;
  const reason = reasonInput();
  const effect = hidden ? " and its episodes leave every ranking, and go on counting." : " and its episodes return to the rankings.";
  openDialog({
    title: hidden ? "Hide this title" : "Show this title",
    body: [h("p", {}, idText(content), effect), h("label", {}, "Reason", reason)],
    action: hidden ? "Hide" : "Show",
    async submit() {
      const query = `mutation Hide($service: ID!, $content: ID!, $hidden: Boolean!, $reason: String!) {
        setHidden(serviceId: $service, contentId: $content, hidden: $hidden, reason: $reason) { at }
      }`;
      await asker(session.token)(query, { service, content, hidden, reason: reason.value.trim() });
      page.changed(`The title is ${hidden ? "hidden" : "shown again"}. Rankings follow within a minute.`);
    },
  });
}
