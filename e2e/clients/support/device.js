// Runs in the browser: a device whose tabs are frames, each with the real client script and the real storage.
// Only its clock, its timers and what becomes of each request are the test's.

/** @typedef {"pass" | "offline" | "loses requests" | "loses answers" | "hangs" | "delivers and hangs" | "unavailable"} Network */

export class Device {
  /** What the script has written to the console, and what its calls were rejected with. @type {string[]} */
  reports = [];
  /** @type {Network} */
  network = "pass";
  /** How many more requests pass before the network's fault begins. */
  grace = 0;
  /** How many deferred views the server has accepted. */
  accepted = 0;
  #server;
  #now;
  #skewMs;
  #running = 0;
  /** @type {Map<number, { frame: HTMLIFrameElement, client: any, token?: string }>} */
  #tabs = new Map();
  /** @type {{ due: number, frame: HTMLIFrameElement, act: () => void }[]} */
  #timers = [];

  /** @param {string} server @param {number} now @param {number} skewMs by which the device's clock is wrong */
  constructor(server, now, skewMs) {
    this.#server = server;
    this.#now = now;
    this.#skewMs = skewMs;
  }

  /** Opens a page in a tab, in place of the one there. @param {number} id @param {string} [token] @param {boolean} [noStorage] @param {boolean} [deferred] */
  async open(id, token, noStorage, deferred) {
    this.close(id);
    const frame = document.body.appendChild(document.createElement("iframe"));
    const page = /** @type {any} */ (frame.contentWindow);
    if (noStorage) Object.defineProperty(page, "localStorage", { get: () => { throw new Error("blocked"); } });
    Object.defineProperty(page.navigator, "onLine", { get: () => this.network !== "offline" });
    page.Date.now = () => this.#now + this.#skewMs;
    page.Math.random = () => 0.5;
    page.console.warn = page.console.error = (/** @type {string} */ text) => this.reports.push(text);
    page.setTimeout = (/** @type {() => void} */ act, /** @type {number} */ ms) => this.#timers.push({ due: this.#now + ms, frame, act });
    page.fetch = (/** @type {string} */ url, /** @type {RequestInit} */ request) => this.#fetch(frame, url, request);
    const { Client } = await page.eval(`import("${this.#server}/client.js")`);
    /** @type {{ frame: HTMLIFrameElement, client: any, token?: string }} */
    const tab = { frame, token, client: new Client({ token: () => tab.token, deferred }) };
    this.#tabs.set(id, tab);
  }

  /** @param {number} id */
  close(id) {
    this.#tabs.get(id)?.frame.remove();
    this.#tabs.delete(id);
  }

  /** @param {number} id @param {string} token */
  giveToken(id, token) {
    Object.assign(this.#tabs.get(id) ?? {}, { token });
  }

  /** @param {number} id @param {{ contentId: string }} ids */
  count(id, ids) {
    this.#tabs.get(id)?.client.count(ids).catch((/** @type {Error} */ error) => this.reports.push(`"${ids.contentId}" was rejected: ${error.message}`));
  }

  /** Leaves a view in the outbox as the first script did. @param {{ idempotencyKey: string }} view @param {string} [token] */
  inherit(view, token) {
    const made = this.#now + this.#skewMs;
    localStorage[`viewcount:${this.#server}/graphql:${view.idempotencyKey}`] = JSON.stringify({ view, token, made, expires: made + 72 * 3_600_000 });
  }

  /** @param {Network} network */
  connect(network, grace = 0) {
    const returned = this.network === "offline" && network !== "offline";
    Object.assign(this, { network, grace });
    if (returned) for (const { frame } of this.#tabs.values()) frame.contentWindow?.dispatchEvent(new Event("online"));
  }

  /** Lets time pass at a stroke, as for a device that sleeps, and then runs the timers that are due. @param {number} ms */
  async wait(ms) {
    this.#now += ms;
    await fetch(`${this.#server}/clock?ms=${this.#now}`);
    for (const timer of this.#timers.splice(0)) {
      if (timer.due > this.#now) this.#timers.push(timer);
      else if (timer.frame.isConnected) timer.act();
    }
  }

  /** Resolves once every tab waits for a timer, or for nothing. */
  async rest() {
    do await new Promise((resolve) => setTimeout(resolve));
    while (this.#running > 0);
  }

  /** @param {HTMLIFrameElement} frame @param {string} url @param {RequestInit} [request] */
  async #fetch(frame, url, { method, headers, body } = {}) {
    if (method !== "POST") throw new Error("only the check of the origin uses GET");
    const fate = this.network !== "offline" && this.grace-- > 0 ? "pass" : this.network;
    const date = new Headers({ Date: new Date(this.#now).toUTCString() });
    if (fate === "unavailable") return { headers: date, json: async () => ({ errors: [{ message: "busy", extensions: { code: "UNAVAILABLE" } }] }) };
    if (["pass", "loses answers", "delivers and hangs"].includes(fate)) {
      this.#running++;
      const response = await fetch(url, { method, headers, body });
      const answer = await response.json();
      this.#running--;
      this.accepted += answer.data?.incrementViews?.filter((/** @type {any} */ result) => result?.outcome === "ACCEPTED").length ?? 0;
      if (fate === "pass") return { headers: response.headers, json: async () => answer };
    }
    if (fate.endsWith("hangs")) await new Promise((act) => this.#timers.push({ due: this.#now + 30_000, frame, act: () => act(undefined) }));
    throw new Error(fate);
  }
}
