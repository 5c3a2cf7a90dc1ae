// A modal form, which stays open with the reason if its action fails.

import { h } from "../dom.js";

/**
 * @param {object} form
 * @param {string} form.title
 * @param {Node[]} form.body
 * @param {string} form.action
 * @param {boolean} [form.danger]
 * @param {boolean} [form.abortable] whether the action can be called off. Otherwise the dialog stays, to show how it ended.
 * @param {Node | string} [form.extra]
 * @param {string} [form.problem]
 * @param {(closed: AbortSignal) => Promise<void>} form.submit
 */
export function openDialog({ title, body, action, danger, abortable, extra = "", problem = "", submit }) {
  const reason = h("p", { className: "reason", role: "alert" }, problem);
  const confirm = h("button", { className: danger ? "primary danger" : "primary" }, action);
  /** @type {HTMLButtonElement} */
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form", {}, h("h2", {}, title), ...body, reason, h("footer", {}, extra, cancel, confirm));
  const closed = new AbortController();
  const dialog = h("dialog", { ariaLabel: title, onclose: () => (dialog.remove(), closed.abort()) }, form);
  dialog.oncancel = (event) => void (cancel.disabled && event.preventDefault());
  form.onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    cancel.disabled = !abortable;
    reason.textContent = "";
    await submit(closed.signal).then(() => dialog.close(), (error) => (reason.textContent = error.message));
    confirm.disabled = cancel.disabled = false;
  };
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** An input with a hint, which a screen reader gives apart from its name. @param {string} label @param {HTMLElement} input @param {string} hint */
export function hinted(label, input, hint) {
  input.setAttribute("aria-describedby", "hint");
  return h("div", {}, h("label", {}, label, input), h("p", { id: "hint", className: "note" }, hint));
}
