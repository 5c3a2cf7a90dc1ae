// A part of a page that loads: it shows a placeholder, then its data or the reason there is none.

import { h } from "../dom.js";
import { notice } from "./parts.js";
import { NoHistory } from "./reports.js";
import { asker, refused } from "./request.js";
import { askForToken, session } from "./session.js";

/** @import { Ask } from "./request.js" */

const retryMs = 2000;

/** @template T */
export class Panel {
  #body = h("div");
  #warning = h("p", { className: "warning", role: "alert", hidden: true });
  element = h("div", { className: "panel" }, this.#warning, this.#body);
  #read;
  #draw;
  #erase;
  /** @type {AbortController | undefined} */
  #reading;
  #drawn = false;
  /** @type {T | undefined} */
  #data;
  #failure = "";
  #retry = 0;

  /**
   * @param {(ask: Ask) => Promise<T>} read
   * @param {(data: T) => (Node | string)[]} draw
   * @param {() => void} [erase] removes whatever `draw` put outside the panel
   */
  constructor(read, draw, erase) {
    this.#read = read;
    this.#draw = draw;
    this.#erase = erase;
    this.reload();
  }

  reload() {
    this.#drawn = false;
    this.#failure = "";
    this.#warn("");
    this.#erase?.();
    this.#body.replaceChildren(h("div", { className: "skeleton", role: "status", ariaLabel: "Loading" }));
    return this.refresh();
  }

  /** Refreshes, unless a slow answer is on its way. That one is waited for, and the wait is shown. */
  keepFresh() {
    if (this.#reading) this.#warn(this.#drawn ? "Out of date: the server is slow to answer" : "The server is slow to answer");
    else this.refresh();
  }

  /** Refreshes if it is idle. */
  nudge() {
    if (!this.#reading) this.refresh();
  }

  /** Reads again behind what is shown, in place of any read that is running. */
  async refresh() {
    this.stop();
    const { signal } = (this.#reading = new AbortController());
    try {
      const data = await this.#read(asker(session.token, signal));
      if (signal.aborted) return;
      this.#show(this.#draw((this.#data = data)));
      this.#warn("");
      this.#drawn = true;
      this.#failure = "";
    } catch (error) {
      if (signal.aborted) return;
      this.#fail(/** @type {Error} */ (error));
    }
    this.#reading = undefined;
  }

  /** Draws what was last read again, for a choice that needs no other data. */
  redraw() {
    if (this.#drawn) this.#show(this.#draw(/** @type {T} */ (this.#data)));
  }

  stop() {
    clearTimeout(this.#retry);
    this.#reading?.abort();
  }

  /** The focus moves to the twin of the link or button that had it. @param {(Node | string)[]} nodes */
  #show(nodes) {
    if (nodes.every((node, i) => node === this.#body.childNodes[i])) return;
    const name = (/** @type {Element} */ element) => element.getAttribute("href") ?? element.getAttribute("value") ?? element.textContent;
    const focused = this.#body.contains(document.activeElement) && document.activeElement;
    this.#body.replaceChildren(...nodes);
    if (!focused) return;
    const stops = /** @type {HTMLElement[]} */ ([...this.#body.querySelectorAll("a, button, [tabindex]")]);
    (stops.find((stop) => stop === focused || name(stop) === name(focused)) ?? stops.at(-1))?.focus({ preventScroll: true });
  }

  /** @param {string} text */
  #warn(text) {
    if (this.#warning.textContent !== text) this.#warning.textContent = text;
    this.#warning.hidden = !text;
  }

  /** A repeated failure is not drawn again, so it is not announced again. @param {Error} error */
  #fail(error) {
    const final = refused(error, "FORBIDDEN") || error instanceof NoHistory;
    this.#drawn &&= !final;
    if (!this.#drawn) this.#erase?.();
    this.#warn(this.#drawn ? `Out of date: ${error.message}` : "");
    if (!this.#drawn && error.message !== this.#failure) this.#show([this.#explain(error)]);
    // A passing fault need not last until the next refresh.
    if (!this.#failure && refused(error, "UNAVAILABLE")) this.#retry = window.setTimeout(() => this.refresh(), retryMs);
    this.#failure = error.message;
  }

  /** @param {Error} error */
  #explain(error) {
    if (error instanceof NoHistory) return notice("No history", h("p", {}, error.message));
    const reason = h("p", { className: "reason", role: "alert" }, error.message);
    if (!refused(error, "FORBIDDEN")) return notice("Could not load", reason, h("button", { onclick: () => this.reload() }, "Try again"));
    const title = error.message.includes("the token is expired") ? "Your token has expired" : "This is private";
    return notice(title, session.token ? reason : "", h("button", { onclick: () => askForToken() }, "Enter a token"));
  }
}
