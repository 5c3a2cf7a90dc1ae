// Clears views. The server is first asked what it would take, and only what has been shown can be confirmed.

import { h, idText } from "../dom.js";
import { mayHaveLanded, newKey, reasonInput } from "./correct.js";
import { hinted, openDialog } from "./dialog.js";
import { count, plural } from "./format.js";
import { namedText } from "./names.js";
import { episodes, views } from "./reports.js";
import { asker } from "./request.js";
import { session } from "./session.js";
import { filterOf, tagSelects } from "./tags.js";

/**
 * @import { Page } from "./page.js"
 * @import { Bounds } from "./reports.js"
 * @import { Subject } from "./state.js"
 * @import { Tag } from "./tags.js"
 * @typedef {{ episode: string | null, above?: number, where?: Tag[] }} Aim
 */

const typingMs = 250;

/** @param {"Clear" | "DryRun"} name */
const mutation = (name) => `mutation ${name}($service: ID!, $content: ID!, $episode: ID, $from: Time, $to: Time, $above: Int, $where: [Tag!], $reason: String!, $key: ID!) {
  done: clearViews(
    serviceId: $service, contentId: $content, episodeId: $episode, from: $from, to: $to, above: $above, where: $where,
    reason: $reason, idempotencyKey: $key, dryRun: ${name === "DryRun"}
  ) { views }
}`;

/** @param {Page} page @param {Subject} subject @param {Bounds} bounds @param {() => void} onCleared */
export function clearViews(page, { service, content = "", episode, where }, bounds, onCleared) {
  const ask = asker(session.token);
  const reason = reasonInput();
  const target = h("select", {}, h("option", { value: episode ?? "" }, episode || "Every episode"));
  const above = h("input", { type: "number", min: "0", max: String(2 ** 31 - 1), inputMode: "numeric", placeholder: "None: take them all" });
  const tags = tagSelects(where);
  /** @returns {Aim} */
  const aim = () => ({ episode: target.value || null, above: above.value ? above.valueAsNumber : undefined, where: filterOf(tags.map(({ name, value }) => [name, value])) });

  // A spike is usually one episode's. If this read fails, the choice only lacks them.
  if (!episode) {
    episodes(ask, { service, content }, bounds, 10_000).then(({ rows }) => {
      const viewed = rows.filter(({ views = 0 }) => views > 0).sort((a, b) => (b.views ?? 0) - (a.views ?? 0));
      target.append(...viewed.slice(0, 20).map(({ episodeId, name, views = 0 }) => h("option", { value: episodeId }, `${namedText(episodeId, name)}: ${plural(views, "view")}`)));
    }, () => {});
  }

  const outcome = h("p", { className: "outcome", role: "status" });
  let trying = new AbortController();
  let shown = false;
  async function dryRun(waitMs = 0) {
    trying.abort();
    const { signal } = (trying = new AbortController());
    shown = false;
    outcome.textContent = above.validity.valid ? "Finding out what this would take…" : "The views to keep must be a whole number, 0 or more.";
    if (!above.validity.valid) return;
    if (waitMs) await new Promise((resolve) => setTimeout(resolve, waitMs));
    const [ask, aimed] = [asker(session.token, signal), aim()];
    try {
      const [{ done }, held] = await Promise.all([
        ask(mutation("DryRun"), { service, content, ...bounds, ...aimed, reason: "A dry run", key: newKey() }),
        views(ask, { service, content, episode: aimed.episode ?? undefined }, bounds),
      ]);
      if (signal.aborted) return;
      outcome.replaceChildren("This would take ", h("b", {}, plural(0 - done.views, "view")), ` and leave ${count(held + done.views)}.`);
      shown = true;
    } catch (error) {
      if (signal.aborted) return;
      outcome.replaceChildren(`What this would take is unknown: ${/** @type {Error} */ (error).message}. `, h("button", { type: "button", onclick: () => dryRun() }, "Try again"));
    }
  }
  for (const select of [target, ...tags]) select.onchange = () => dryRun();
  above.oninput = () => dryRun(typingMs);
  dryRun();

  // The key stays until its fate is known, so that of all the tries whose answers were lost, one at most clears.
  let key = newKey();
  /** @type {{ aimed: Aim, reason: string }[]} */
  let unanswered = [];
  /** @param {typeof unanswered[0]} choice @returns {Promise<number | undefined>} the views cleared; nothing if another try has the key */
  const clear = ({ aimed, reason }) =>
    ask(mutation("Clear"), { service, content, ...bounds, ...aimed, reason, key }).then(
      ({ done }) => Math.abs(done.views),
      (error) => {
        if (!error.message.includes("idempotencyKey was already used")) throw error;
        return undefined;
      },
    );

  const span = `from ${page.times.moment(bounds.from)} to ${page.times.moment(bounds.to)} (${page.state.zone})`;
  const dialog = openDialog({
    title: "Clear views",
    body: [
      h("p", {}, "This takes views of ", idText(content), ` ${span}. It can be undone under Corrections.`),
      h("label", {}, "Episode", target),
      hinted("Views to keep", above, "Of each episode, in each quarter hour. Only the excess is taken."),
      h("fieldset", { hidden: tags.length === 0 }, h("legend", {}, "Only the views with these tags"), ...tags),
      outcome,
      h("label", {}, "Reason", reason),
    ],
    action: "Clear views",
    danger: true,
    async submit() {
      if (!shown) throw new Error("Nothing was cleared. First see what this would take.");
      const chosen = { aimed: aim(), reason: reason.value.trim() };
      // Once one try is known to hold the key, sending each again finds which, and clears nothing more.
      for (const choice of [chosen, ...unanswered]) {
        const cleared = await clear(choice).catch((error) => {
          if (!mayHaveLanded(error)) throw error;
          unanswered.push(choice);
          throw new Error(`${error.message}. It may have gone through. Try again to find out: it clears only once.`);
        });
        if (cleared === undefined) continue;
        [key, unanswered] = [newKey(), []];
        onCleared();
        const views = plural(cleared, "view");
        page.changed(`${choice === chosen ? "Cleared" : "Your earlier try went through, and cleared"} ${views}. Rankings follow within a minute.`);
        if (JSON.stringify(choice.aimed) === JSON.stringify(chosen.aimed)) return;
        await dryRun();
        const of = choice.aimed.episode ? ` of the episode ${choice.aimed.episode}` : "";
        throw new Error(`Your earlier try went through, and cleared ${views}${of}. Press again to clear your new choice too.`);
      }
    },
  });
  dialog.addEventListener("close", () => {
    trying.abort();
    if (unanswered.length > 0) page.changed("A clearing got no answer, and may have gone through. If it did, it is listed under Corrections.");
  });
}
