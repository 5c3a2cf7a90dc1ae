// Turns a ranking's pages. It outlives each drawing of the list, so no press is lost while one loads.

import { h } from "../dom.js";
import { params, record } from "./state.js";

export const pageSize = 10;
export const lastRank = 1000;

/** How many ranks come before the page that holds this one. @param {number} rank */
export const offsetOf = (rank) => Math.floor((Math.min(Math.max(rank || 1, 1), lastRank) - 1) / pageSize) * pageSize;

export class Pager {
  /** That of the page which was last asked for. */
  offset;
  #name;
  #last = offsetOf(lastRank);
  #previous = h("button", { type: "button" }, "Previous");
  #next = h("button", { type: "button" }, "Next");
  #rank = h("input", { type: "number", min: "1", max: String(lastRank), required: true, ariaLabel: "Go to rank", placeholder: "Rank", enterKeyHint: "go" });
  element = h("form", { className: "pager" }, this.#rank, h("button", {}, "Go"), this.#previous, this.#next);

  /** @param {string} name of the page's first rank in the address @param {() => void} onTurn */
  constructor(name, onTurn) {
    this.#name = name;
    this.offset = offsetOf(Number(params().get(name)));
    const turn = (/** @type {number} */ offset) => {
      if (offset === this.offset) return;
      this.#move(offset);
      onTurn();
    };
    this.#previous.onclick = () => turn(Math.max(this.offset - pageSize, 0));
    this.#next.onclick = () => turn(Math.min(this.offset + pageSize, Math.max(this.#last, this.offset)));
    this.element.onsubmit = (event) => {
      event.preventDefault();
      turn(offsetOf(this.#rank.valueAsNumber));
      this.#rank.value = "";
    };
    this.element.hidden = true;
  }

  /** Takes note of the page that was read. @param {number} offset @param {boolean} more whether another follows */
  arrived(offset, more) {
    this.#last = more ? offsetOf(lastRank) : offset;
    this.element.hidden = offset === 0 && !more;
    this.#move(offset);
  }

  /** The buttons are marked, and not made, disabled, so that they can keep the focus. @param {number} offset */
  #move(offset) {
    if (offset !== this.offset) record({ [this.#name]: offset > 0 ? String(offset + 1) : "" });
    this.offset = offset;
    this.#previous.ariaDisabled = String(offset === 0);
    this.#next.ariaDisabled = String(offset >= this.#last);
  }
}
