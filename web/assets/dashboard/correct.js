// An admin's corrections, but for the clearing, which has a file of its own. Each asks for a reason, which the server records.

import { h, idText } from "../dom.js";
import { openDialog } from "./dialog.js";
import { plural } from "./format.js";
import { asker } from "./request.js";
import { session } from "./session.js";

/** @import { Page } from "./page.js" */

export const reasonInput = () => h("input", { required: true, pattern: ".*\\S.*", maxLength: 250, autofocus: true });

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Whether a write that failed so may still have been made. @param {{ code?: string }} error */
export const mayHaveLanded = ({ code = "" }) => !["BAD_USER_INPUT", "FORBIDDEN", "LIMIT_EXCEEDED"].includes(code);

/** @param {Page} page @param {{ id: string, kind: string, views: number }} correction @param {Node} of what it changed */
export function undo(page, { id, kind, views }, of) {
  const reason = reasonInput();
  const key = newKey();
  const effect = `${kind === "MOVE" ? "moves back" : views < 0 ? "puts back" : "takes back"} ${plural(Math.abs(views), "view")}`;
  openDialog({
    title: "Undo this correction",
    body: [h("p", {}, `This ${effect} of `, of, ", in their own hours and tags. Views that came since stay."), h("label", {}, "Reason", reason)],
    action: "Undo",
    async submit() {
      const query = "mutation Undo($service: ID!, $id: ID!, $reason: String!, $key: ID!) { revertCorrection(serviceId: $service, id: $id, reason: $reason, idempotencyKey: $key) { id } }";
      await asker(session.token)(query, { service: page.state.service, id, reason: reason.value.trim(), key }).catch((error) => {
        // Only an earlier try of this dialog, with another reason, can have the key.
        if (error.message.includes("idempotencyKey was already used")) return;
        throw mayHaveLanded(error) ? new Error(`${error.message}. It may have gone through. Try again to find out: it is undone only once.`) : error;
      });
      page.changed("The correction is undone. Rankings follow within a minute.");
    },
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
