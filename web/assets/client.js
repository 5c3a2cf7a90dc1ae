// viewcount's browser client, served as /client.js. It counts views and shows counts, from one script
// tag or as functions: see docs/frontend.md. It stays one file, so that a page needs one request.
//
//   Client     what a page calls
//   Sender     sends each view once, through outages, by way of the Outbox
//   Endpoint   GraphQL over HTTP
//   Socket     subscriptions over a WebSocket
//   start      the script tag

/**
 * @typedef {{ serviceId: string, contentId: string, episodeId?: string }} Subject a content, without `episodeId`
 * @typedef {{ serviceId: string, contentId: string, episodeId: string }} Episode
 * @typedef {Record<string, string | number | boolean | null | undefined>} Tags one that is null or undefined is left out
 * @typedef {"COUNTED" | "ACCEPTED" | "PENDING" | "ALREADY_APPLIED" | "REPEAT_VIEW" | "NOT_A_VIEWER" | "QUEUED"} Outcome
 * @typedef {{ count?: number, state: "live" | "polled" | "stale", error?: Failure }} Reading
 * @typedef {(reading: Reading, index: number) => void} OnChange
 *
 * @typedef {object} Options
 * @property {string} [url] the GraphQL endpoint; by default, that of the server this file came from
 * @property {string | (() => string | undefined)} [token] a viewer's signed token
 * @property {string} [viewerId] "" for none; by default the token's subject, or a random id that the browser keeps
 * @property {boolean} [deferred] has the server count views a moment later, which costs it far less
 * @property {number} [heartbeatMs] how long a live connection may be silent before it is checked
 */

/**
 * @typedef {{ query: string, variables?: object }} Operation
 * @typedef {{ message: string, path?: unknown[], extensions?: { code?: string } }} Problem
 * @typedef {{ data?: any, errors?: Problem[] }} Answer
 * @typedef {{ next(answer: Answer): void, end(errors?: Problem[]): void, lost(): void }} Sink
 * @typedef {Episode & { viewerId?: string, idempotencyKey: string, tags?: { name: string, value: string }[] }} View
 * @typedef {Error & { code?: string }} Failure
 *
 * @typedef {object} Item a count that is being watched
 * @property {Subject} subject
 * @property {Reading} reading the server's
 * @property {number} floor the least to show, since the server may have yet to count the reader's own view
 * @property {Promise<unknown>} answered resolves at the first reading
 * @property {(change: Reading) => void} update
 *
 * @typedef {object} Entry a view in the outbox. Browsers hold those of earlier releases, so only optional fields may be added.
 * @property {View} view
 * @property {string} [token] the one that it was made under
 * @property {number} made by this device's clock, as are the next two
 * @property {number} expires
 * @property {number} [tried] when it was last sent
 * @property {string} [at] when it was made by the server's clock. It is kept, so that each resend is the same write.
 */

const hourMs = 3_600_000;
const pollMs = 5000;
const readFirstMs = 2000; // the longest that a deferred view waits for the counts that it is added to
const floorMs = 60_000; // by when a deferred view is counted, even if its server dies
const mostQueued = 1000;
const retryable = ["UNAVAILABLE", "OUTCOME_UNKNOWN", "RATE_LIMITED"];

// The server's limits.
const mostIdBytes = 256;
const mostRead = 1000; // counts in one list
const mostSubscribed = 100; // on one connection
const oldestViewMs = 72 * hourMs;
const keyLifeMs = 24 * hourMs;
const usualViewerWindowMs = hourMs / 2;

/** Counts views, and reads and follows counts. */
export class Client {
  #options;
  #endpoint;
  #socket;
  #sender;
  #viewerId = "";
  /** @type {Set<Item>} */
  #watched = new Set();
  /** When each reader last made a deferred view of each episode. @type {Record<string, number>} */
  #recent = {};

  /** @param {Options} [options] */
  constructor(options = {}) {
    const url = new URL(options.url ?? new URL("graphql", import.meta.url), location.href).href;
    this.#options = options;
    this.#endpoint = new Endpoint(url);
    this.#socket = new Socket(url, options);
    this.#sender = new Sender(this.#endpoint, new Outbox(`viewcount:${url}:`), () => this.#token(), options.deferred);
  }

  /**
   * Counts a view once the reader can see the page. One that cannot be sent now is QUEUED, and is
   * sent later by this page or another. It rejects only if the server refuses the view.
   * @param {Episode & { tags?: Tags }} episode
   * @returns {Promise<Outcome>}
   */
  async count({ serviceId, contentId, episodeId, tags: given }) {
    const flaw = flawOf({ serviceId, contentId, episodeId });
    if (flaw) throw flaw;
    const tags = tagList(given);
    const shown = [...this.#watched].filter(({ subject }) => holds(subject, { serviceId, contentId, episodeId }));
    await seen();
    const token = this.#token();
    // The reader is named beside the token too, since the server ignores a token that has expired.
    const viewerId = (this.#options.viewerId ?? readerOf(token) ?? this.#browserId()) || undefined;
    const view = { serviceId, contentId, episodeId, viewerId, idempotencyKey: timedKey(), tags };
    const mayRaise = this.#options.deferred && !this.#isRepeat(view) && shown.length > 0;
    return mayRaise ? this.#addAndRaise(view, token, shown) : this.#sender.add(view, token);
  }

  /**
   * A count that is read after a deferred view may or may not include it. So the counts are read first, and
   * until the server has caught up, one more than each is the least that is shown.
   * @param {View} view @param {string | undefined} token @param {Item[]} items
   */
  async #addAndRaise(view, token, items) {
    const before = briefly(Promise.all(items.map(({ answered }) => answered))).then(() => items.map(countOf));
    const outcome = await this.#sender.add(view, token, before);
    for (const [i, count] of (await before).entries()) {
      const item = /** @type {Item} */ (items[i]);
      if (outcome !== "ACCEPTED" || count === undefined || count < item.floor) continue;
      item.floor = count + 1;
      item.update(item.reading);
      setTimeout(() => {
        if (item.floor !== count + 1) return;
        item.floor = -Infinity;
        if (this.#watched.has(item)) item.update(item.reading);
      }, floorMs);
    }
    return outcome;
  }

  /** Notes a view, and tells whether this browser has made the same one within the default window. @param {View} view */
  #isRepeat({ serviceId, contentId, episodeId, viewerId }) {
    if (!viewerId) return false;
    const name = JSON.stringify([serviceId, contentId, episodeId, viewerId].map(String));
    const all = Object.entries({ ...this.#recent, ...attempt(() => JSON.parse(localStorage["viewcount:recent"])) });
    this.#recent = Object.fromEntries(all.filter(([, at]) => Math.abs(Date.now() - Number(at)) < usualViewerWindowMs).map(([name, at]) => [name, Number(at)]));
    const repeat = name in this.#recent;
    this.#recent[name] ??= Date.now();
    attempt(() => (localStorage["viewcount:recent"] = JSON.stringify(this.#recent)));
    return repeat;
  }

  /**
   * Reads counts, in order: one request for each 1,000.
   * @param {Subject[]} subjects
   * @returns {Promise<number[]>}
   */
  async read(subjects) {
    const counts = [];
    for (let i = 0; i < subjects.length; i += mostRead) {
      const { operation, countsIn } = countsQuery(subjects.slice(i, i + mostRead));
      const { data, errors } = await this.#endpoint.post(operation);
      if (errors) throw failure(errors[0]);
      counts.push(...countsIn(data));
    }
    return counts;
  }

  /**
   * Follows counts over one WebSocket, and polls for whichever it does not deliver. A stale reading
   * keeps the last count. A hidden page rests.
   * @param {Subject[]} subjects
   * @param {OnChange} onChange
   * @returns {() => void} stops following
   */
  follow(subjects, onChange) {
    return this.#watch(subjects, mostSubscribed, onChange).stop;
  }

  /**
   * Fills the elements marked `data-viewcount`, and gives each a `data-state`. One that names no
   * content of its own shows the subject of the defaults.
   * @param {Partial<Subject> & { root?: ParentNode, live?: boolean }} [defaults]
   * @returns {() => void} stops updating them
   */
  show({ root = document, live = false, ...defaults } = {}) {
    const elements = /** @type {HTMLElement[]} */ ([...root.querySelectorAll("[data-viewcount]")]);
    if (elements.length === 0) return () => {};
    const subjects = elements.map(({ dataset: { service, content, episode } }) => ({
      serviceId: service ?? defaults.serviceId ?? "",
      contentId: content ?? defaults.contentId ?? "",
      episodeId: episode ?? (content === undefined ? defaults.episodeId : undefined),
    }));
    const { format } = attempt(() => new Intl.NumberFormat(document.documentElement.lang)) ?? new Intl.NumberFormat();
    const unfilled = new Set(elements);
    let reported = "";

    const { rest, stop } = this.#watch(subjects, live ? mostSubscribed : 0, ({ count, state, error }, i) => {
      const element = /** @type {HTMLElement} */ (elements[i]);
      if (count !== undefined) element.textContent = format(count);
      element.dataset.state = state;
      if (!error || isFinal(error)) unfilled.delete(element);
      if (error && error.message !== reported) warn(`a count is stale: ${error.message}`, element);
      reported = error?.message ?? reported;
      if (!live && unfilled.size === 0) queueMicrotask(() => rest());
    });
    return stop;
  }

  /**
   * @param {Subject[]} subjects
   * @param {number} subscribed how many of them get a subscription
   * @param {OnChange} onChange
   * @returns {{ rest(): void, stop(): void }} `rest` ends the reading, but lets a view that is on its way be added
   */
  #watch(subjects, subscribed, onChange) {
    let stopped = false;
    const items = subjects.map((subject, index) => {
      let answer = () => {};
      /** @type {Item} */
      const item = {
        subject,
        reading: { state: "stale" },
        floor: -Infinity,
        answered: new Promise((resolve) => (answer = () => resolve(undefined))),
        update(change) {
          item.reading = { count: item.reading.count, ...change };
          answer();
          if (!stopped) onChange({ ...item.reading, count: countOf(item) }, index);
        },
      };
      this.#watched.add(item);
      return item;
    });
    const end = this.#keepReading(items, subscribed);
    const rest = () => {
      end();
      for (const item of items) this.#watched.delete(item);
    };
    return {
      rest,
      stop() {
        stopped = true;
        rest();
      },
    };
  }

  /** @param {Item[]} items @param {number} subscribed */
  #keepReading(items, subscribed) {
    return whileVisible((signal) => {
      const needsPoll = (/** @type {Item} */ { reading }) => !signal.aborted && reading.state !== "live" && !isFinal(reading.error);
      /** @param {typeof items} asked @param {Failure} error */
      const fail = (asked, error) => asked.filter(needsPoll).forEach((item) => item.update({ state: "stale", error }));
      /** One bad id, or one service that the server does not count, must not blank the other counts. @param {typeof items} asked */
      const fill = async (asked) => {
        try {
          const counts = await this.read(asked.map(({ subject }) => subject));
          asked.forEach((item, i) => needsPoll(item) && item.update({ count: counts[i], state: "polled" }));
        } catch (error) {
          const services = groups(asked, ({ subject }) => subject.serviceId);
          if (isFinal(error) && services.length > 1) await Promise.all(services.map(fill));
          else fail(asked, /** @type {Failure} */ (error));
        }
      };
      let polling = false;
      const poll = async () => {
        if (polling) return fail(items, new Error("the server is not answering"));
        polling = true;
        await fill(items.filter(needsPoll));
        polling = false;
      };
      for (const item of items) {
        const { serviceId, contentId, episodeId } = item.subject;
        const flaw = flawOf({ serviceId, contentId, ...(isEpisode(item.subject) && { episodeId }) });
        if (flaw) fail([item], flaw);
      }

      const stops = items.filter(needsPoll).slice(0, subscribed).map((item) => {
        const lost = () => {
          if (item.reading.state === "live") item.update({ state: "stale", error: new Error("the connection was lost") });
        };
        /** @param {Answer} answer */
        const next = ({ data, errors }) => {
          if (errors) item.update({ state: "stale", error: failure(errors[0]) });
          else item.update({ state: "live", count: data.changed.viewCount });
        };
        return this.#socket.subscribe(subscription(item.subject), { next, lost, end: lost });
      });
      const timer = setInterval(poll, pollMs);
      poll();

      return () => {
        clearInterval(timer);
        for (const stop of stops) stop();
        for (const item of items) if (item.reading.state === "live") item.reading.state = "stale";
      };
    });
  }

  #token() {
    const { token } = this.#options;
    return (typeof token === "function" ? token() : token) || undefined;
  }

  #browserId() {
    this.#viewerId ||= attempt(() => (localStorage["viewcount:viewer"] ??= randomId())) ?? randomId();
    return this.#viewerId;
  }
}

/** Sends each view until the server has answered for it, or else reports its loss. Their keys make every repeat harmless. */
class Sender {
  #endpoint;
  #outbox;
  #currentToken;
  #mutation;
  /** The keys of the views that are on their way. @type {Set<string>} */
  #sending = new Set();
  #flushed = Promise.resolve();
  #retryMs = 1000;
  #retryTimer = 0;
  #tokenTimer = 0;

  /** @param {Endpoint} endpoint @param {Outbox} outbox @param {() => string | undefined} currentToken @param {boolean} [deferred] */
  constructor(endpoint, outbox, currentToken, deferred) {
    this.#mutation = `mutation Count($views: [ViewInput!]!) { incrementViews(views: $views${deferred ? ", deferred: true" : ""}) { outcome } }`;
    this.#endpoint = endpoint;
    this.#outbox = outbox;
    this.#currentToken = () => attempt(currentToken);
    addEventListener("online", () => this.#flush());
    addEventListener("pagehide", () => outbox.warnOfUnsaved());
    seen().then(() => this.#flush());
  }

  /** @param {View} view @param {string} [token] @param {Promise<unknown>} [ready] is awaited with the view in the outbox @returns {Promise<Outcome>} */
  async add(view, token, ready) {
    const entry = { view, token, made: Date.now(), expires: Date.now() + oldestViewMs };
    if (ready) {
      this.#outbox.put(entry);
      this.#sending.add(view.idempotencyKey);
      await ready;
    }
    const [result = "QUEUED"] = await this.#send([entry], navigator.onLine);
    if (result instanceof Error) throw result;
    if (result === "QUEUED") this.#outbox.warnOfUnsaved();
    return result;
  }

  /** Sends the outbox, once any earlier flush has ended. */
  #flush() {
    this.#flushed = this.#flushed.then(() => this.#sendOutbox()).catch(reportError);
  }

  async #sendOutbox() {
    const idle = () => this.#outbox.list().filter(({ view }) => !this.#sending.has(view.idempotencyKey));
    if (idle().length === 0) return;
    // Any answer tells the server's clock, by which tokens end and views are dated.
    if (!(await this.#endpoint.post({ query: "{ __typename }" }).catch(() => {}))) return this.#retryLater();

    const due = idle().filter((entry) => !this.#holdForToken(entry));
    for (const own of groups(due, ({ token }) => token)) {
      while (own.length > 0) {
        // Another tab may have sent some meanwhile.
        const entries = own.splice(0, 100).flatMap(({ view }) => this.#outbox.get(view) ?? []);
        const results = await this.#send(entries, true);
        entries.forEach(({ view }, i) => results[i] instanceof Error && reportLoss(view, results[i].message));
        // The server is in trouble, and the rest would fail too.
        if (this.#retryTimer && results.length > 0 && results.every((result) => result === "QUEUED")) return;
      }
    }
  }

  /**
   * Sends entries that share a token. Each is in the outbox from before it is sent until its fate is known.
   * @param {Entry[]} entries
   * @param {boolean} mayArrive
   * @returns {Promise<(Outcome | Failure)[]>}
   */
  async #send(entries, mayArrive) {
    const [own, current] = [entries[0]?.token, this.#currentToken()];
    for (const entry of entries) {
      // A view that may have arrived must not be sent again once the server has forgotten its key.
      if (mayArrive) Object.assign(entry, { tried: Date.now(), expires: Math.min(entry.expires, Date.now() + keyLifeMs) });
      if (claims(own).exp && Date.now() - entry.made > 60_000) entry.at ??= new Date(entry.made + this.#endpoint.skewMs).toISOString();
      this.#outbox.put(entry);
      this.#sending.add(entry.view.idempotencyKey);
    }

    // The reader's current token renews the view's own, or else may cover the view by itself. A view that no token
    // can date still counts, on arrival. All these ways share the reader's keys, so no two of them count.
    const tokens = this.#renews(current, own) ? [`${own}~${current}`, current] : [own];
    /** @type {Map<Entry, Outcome | Failure>} */
    const answers = new Map();
    for (const dated of [true, false]) {
      for (const token of tokens) {
        const left = entries.filter((entry) => (entry.at || !dated) && (!answers.has(entry) || isRefusal(answers.get(entry))));
        for (const [entry, answer] of await this.#post(left, token, dated)) answers.set(entry, answer);
      }
    }

    return entries.map((entry) => {
      this.#sending.delete(entry.view.idempotencyKey);
      const answer = answers.get(entry) ?? "QUEUED";
      if (typeof answer === "string") {
        this.#retryMs = 1000;
      } else if (!isRefusal(answer)) {
        this.#retryLater();
        return "QUEUED";
      } else if (answer.code === "FORBIDDEN" && (this.#expired(own) || /token is expired/.test(answer.message))) {
        warn(`${describe(entry.view)} waits for a newer token of its reader: ${answer.message}`);
        this.#awaitToken(current);
        return "QUEUED";
      }
      this.#outbox.remove(entry);
      return answer;
    });
  }

  /**
   * @param {Entry[]} entries
   * @param {string | undefined} token
   * @param {boolean} dated
   * @returns {Promise<Map<Entry, Outcome | Failure>>}
   */
  async #post(entries, token, dated) {
    // A device may have slept since the last try.
    if (entries.length === 0 || entries.some(({ expires }) => expires <= Date.now())) return new Map(entries.map((entry) => [entry, failure()]));
    const views = entries.map(({ view, at }) => (dated ? { ...view, at } : view));
    const { data, errors } = await this.#endpoint
      .post({ query: this.#mutation, variables: { views } }, { token, keepalive: views.length === 1 })
      .catch(() => /** @type {Answer} */ ({}));

    // One malformed view has its whole request refused, and must not take the others with it.
    if (!data && entries.length > 1 && isRefusal(failure(errors?.[0]))) {
      const halves = [entries.slice(0, entries.length / 2), entries.slice(entries.length / 2)];
      return new Map((await Promise.all(halves.map((half) => this.#post(half, token, dated)))).flatMap((answers) => [...answers]));
    }
    /** @type {Map<Entry, Outcome | Failure>} */
    const answers = new Map();
    /** @type {Entry[]} */
    const taken = [];
    entries.forEach((entry, i) => {
      const problem = errors?.find(({ path }) => !data || (path?.[1] ?? i) === i);
      if (/idempotencyKey was already used/.test(problem?.message ?? "")) taken.push(entry);
      else answers.set(entry, data?.incrementViews?.[i]?.outcome ?? failure(problem));
    });
    // A key is taken by this view's first try, which had no date. Only the same write again makes sure that it counts.
    const again = dated ? await this.#post(taken, token, false) : new Map();
    for (const entry of taken) answers.set(entry, again.get(entry) ?? "ALREADY_APPLIED");
    return answers;
  }

  /** Holds back a view that only a newer token could put in its own quarter hour. @param {Entry} entry */
  #holdForToken({ token, made }) {
    const current = this.#currentToken();
    const held = this.#expired(token) && !this.#expired(token, made) && Date.now() - made > hourMs / 4 && !this.#renews(current, token);
    if (held) this.#awaitToken(current);
    return held;
  }

  /** Nothing tells when a page's function has another token to give, so it is asked. @param {string} [known] */
  #awaitToken(known) {
    this.#tokenTimer ||= window.setTimeout(() => {
      this.#tokenTimer = 0;
      if (this.#currentToken() === known) this.#awaitToken(known);
      else this.#flush();
    }, 1000);
  }

  #retryLater() {
    this.#retryTimer ||= window.setTimeout(() => {
      this.#retryTimer = 0;
      this.#retryMs = Math.min(2 * this.#retryMs, 30_000);
      this.#flush();
    }, jitter(this.#retryMs));
  }

  /** A key counts once only for its own holder, so no other reader's token will do. @param {string} [current] @param {string} [earlier] */
  #renews(current, earlier) {
    return current !== earlier && claims(earlier).exp && claims(current).exp && claims(current).sub === claims(earlier).sub && !this.#expired(current);
  }

  /** @param {string} [token] @param {number} [time] by this device's clock */
  #expired(token, time = Date.now()) {
    return claims(token).exp * 1000 <= time + this.#endpoint.skewMs;
  }
}

/** The views that are not yet known to have counted. Each is an item of its own, so tabs cannot overwrite each other's. */
class Outbox {
  #prefix;
  /** For when storage is blocked or full. @type {Map<string, Entry>} */
  #unsaved = new Map();
  /** @type {WeakSet<View>} */
  #warnedOf = new WeakSet();

  /** @param {string} prefix */
  constructor(prefix) {
    this.#prefix = prefix;
  }

  /** @param {Entry} entry */
  put(entry) {
    const name = this.#prefix + entry.view.idempotencyKey;
    const room = () => name in localStorage || this.#savedNames().length < mostQueued;
    if (attempt(() => room() && (localStorage[name] = JSON.stringify(entry)))) this.#unsaved.delete(name);
    else this.#unsaved.set(name, entry);
  }

  /** @param {View} view */
  get({ idempotencyKey }) {
    return this.#read(this.#prefix + idempotencyKey);
  }

  /** @param {Entry} entry */
  remove(entry) {
    this.#delete(this.#prefix + entry.view.idempotencyKey);
  }

  /** Those that were tried longest ago come first, so that one which always fails holds up no other. */
  list() {
    const names = new Set([...this.#savedNames(), ...this.#unsaved.keys()]);
    return [...names].flatMap((name) => this.#read(name) ?? []).sort((a, b) => (a.tried ?? 0) - (b.tried ?? 0) || a.made - b.made);
  }

  warnOfUnsaved() {
    for (const { view } of this.#unsaved.values()) {
      if (!this.#warnedOf.has(view)) warn(`${describe(view)} may be lost when this page closes: the browser's storage is blocked or full`);
      this.#warnedOf.add(view);
    }
  }

  /** It gives up on an entry that has expired or is damaged. @param {string} name @returns {Entry | undefined} */
  #read(name) {
    const text = attempt(() => localStorage.getItem(name));
    const entry = this.#unsaved.get(name) ?? attempt(() => JSON.parse(text ?? ""));
    const whole = name === this.#prefix + entry?.view?.idempotencyKey && Number.isFinite(entry.made);
    if (whole && entry.expires > Date.now()) return entry;
    if (entry || text) reportLoss(entry?.view, whole ? "the server did not accept it in time" : "its record is damaged");
    this.#delete(name);
    return undefined;
  }

  /** @param {string} name */
  #delete(name) {
    this.#unsaved.delete(name);
    attempt(() => localStorage.removeItem(name));
  }

  #savedNames() {
    return (attempt(() => Object.keys(localStorage)) ?? []).filter((name) => name.startsWith(this.#prefix));
  }
}

/** GraphQL over HTTP. */
class Endpoint {
  /** The server's clock, less this device's, as of the last answer. */
  skewMs = 0;
  #url;
  #originChecked = false;

  /** @param {string} url */
  constructor(url) {
    this.#url = url;
  }

  /**
   * @param {Operation} operation
   * @param {{ token?: string, keepalive?: boolean }} [options] `keepalive` lets the request outlive the page
   * @returns {Promise<Answer>}
   */
  async post(operation, { token, keepalive } = {}) {
    const response = await fetch(this.#url, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
      body: JSON.stringify(operation),
      signal: AbortSignal.timeout(30_000),
      keepalive,
    }).catch((cause) => {
      this.#checkOrigin();
      throw new Error("the server did not answer", { cause });
    });
    const date = Date.parse(response.headers.get("Date") ?? "");
    if (date) this.skewMs = date - Date.now();
    const answer = await response.json().catch(() => {});
    if (!answer?.data && !answer?.errors) throw new Error(`the answer was not GraphQL (HTTP ${response.status})`);
    return answer;
  }

  /** A page cannot tell a refused origin from an outage, except that every origin may read this file. */
  async #checkOrigin() {
    if (this.#originChecked) return;
    this.#originChecked = true;
    /** @param {string} path */
    const readable = (path) => fetch(new URL(`${path}?${randomId()}`, this.#url)).then(() => true, () => false);
    if ((await readable("client.js")) && !(await readable("graphql")) && (await readable("client.js"))) {
      const cure = /^https?:/.test(self.origin)
        ? `Start the server with --cors-origins ${self.origin}`
        : "A page that is opened from disk or sandboxed has none. Serve it over HTTP, and list that origin in --cors-origins";
      report(`${this.#url} does not accept this page's origin. ${cure}`);
    }
  }
}

/** A graphql-transport-ws connection, open while it has subscriptions. It notices silence, reconnects and subscribes again. */
export class Socket {
  #url;
  #heartbeatMs;
  #params;
  /** @type {WebSocket | undefined} */
  #ws;
  #ready = false;
  #retryMs = 500;
  #timer = 0;
  #lastId = 0;
  /** @type {Map<string, { payload: Operation, sink: Sink }>} */
  #active = new Map();

  /** @param {string} url @param {{ heartbeatMs?: number, params?: object }} [options] `params` is connection_init's payload */
  constructor(url, { heartbeatMs = 10_000, params } = {}) {
    this.#url = url.replace(/^http/, "ws");
    this.#heartbeatMs = heartbeatMs;
    this.#params = params;
  }

  /** @param {Operation} payload @param {Sink} sink @returns {() => void} ends the subscription */
  subscribe(payload, sink) {
    const id = String(++this.#lastId);
    this.#active.set(id, { payload, sink });
    if (this.#ready) this.#send({ type: "subscribe", id, payload });
    else if (this.#active.size === 1) this.#connect();
    return () => {
      if (this.#active.delete(id) && this.#ready) this.#send({ type: "complete", id });
      if (this.#active.size === 0) this.#close();
    };
  }

  #connect() {
    this.#close();
    this.#after(10_000, () => this.#lose());
    this.#ws = attempt(() => new WebSocket(this.#url, "graphql-transport-ws"));
    if (!this.#ws) return;
    this.#ws.onopen = () => this.#send({ type: "connection_init", payload: this.#params });
    this.#ws.onmessage = (event) => this.#receive(JSON.parse(event.data));
    // These two codes refuse a message that was malformed or too long, which would be refused again.
    this.#ws.onclose = ({ code, reason }) => (code === 4400 || code === 1009 ? this.#giveUp(reason) : this.#lose());
  }

  #close() {
    clearTimeout(this.#timer);
    if (this.#ws) Object.assign(this.#ws, { onopen: null, onmessage: null, onclose: null }).close();
    this.#ws = undefined;
    this.#ready = false;
  }

  #lose() {
    this.#close();
    this.#after(jitter(this.#retryMs), () => this.#connect());
    this.#retryMs = Math.min(2 * this.#retryMs, 10_000);
    for (const { sink } of this.#active.values()) sink.lost();
  }

  /** @param {string} reason */
  #giveUp(reason) {
    const ended = [...this.#active.values()];
    this.#active.clear();
    this.#close();
    for (const { sink } of ended) sink.end([{ message: `The server refused the request: ${reason}` }]);
  }

  /** @param {{ type: string, id: string, payload: any }} message */
  #receive({ type, id, payload }) {
    this.#after(this.#heartbeatMs, () => {
      this.#send({ type: "ping" });
      this.#after(5000, () => this.#lose());
    });
    const sink = this.#active.get(id)?.sink;
    switch (type) {
      case "connection_ack":
        this.#ready = true;
        this.#retryMs = 500;
        return this.#active.forEach(({ payload }, id) => this.#send({ type: "subscribe", id, payload }));
      case "ping":
        return this.#send({ type: "pong" });
      case "next":
        return sink?.next(payload);
      case "error":
      case "complete":
        if (this.#active.delete(id) && this.#active.size === 0) this.#close();
        return sink?.end(payload);
    }
  }

  /** One timer serves for whatever is awaited next. @param {number} ms @param {() => void} act */
  #after(ms, act) {
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(act, ms);
  }

  /** @param {object} message */
  #send(message) {
    this.#ws?.send(JSON.stringify(message));
  }
}

/** @param {Subject} subject */
const isEpisode = ({ episodeId }) => episodeId !== undefined;

/** Whether a subject's count includes an episode's views. Ids may be numbers. @param {Subject} subject @param {Episode} episode */
const holds = ({ serviceId, contentId, episodeId }, episode) =>
  `${serviceId}` === `${episode.serviceId}` && `${contentId}` === `${episode.contentId}` && `${episodeId ?? episode.episodeId}` === `${episode.episodeId}`;

/** The count to show. @param {Item} item */
const countOf = ({ reading: { count }, floor }) => (count === undefined ? undefined : Math.max(count, floor));

/** Waits for a promise, but not for long, nor once the reader leaves. @param {Promise<unknown>} promise */
async function briefly(promise) {
  const over = new AbortController();
  await new Promise((resolve) => {
    promise.then(resolve);
    setTimeout(resolve, readFirstMs);
    addEventListener("pagehide", resolve, { signal: over.signal });
  });
  over.abort();
}

/**
 * One query for counts of any services, and the way to find them in its answer.
 * @param {Subject[]} subjects
 * @returns {{ operation: Operation, countsIn: (data: any) => number[] }}
 */
function countsQuery(subjects) {
  const services = [...new Set(subjects.map(({ serviceId }) => serviceId))];
  const params = services.map((_, i) => `$s${i}: ID!, $e${i}: [EpisodeKey!]!, $c${i}: [ID!]!`);
  const fields = services.flatMap((_, i) => [
    `e${i}: episodes(serviceId: $s${i}, keys: $e${i}) { viewCount }`,
    `c${i}: contents(serviceId: $s${i}, contentIds: $c${i}) { viewCount }`,
  ]);
  const variables = services.flatMap((service, i) => {
    const own = subjects.filter(({ serviceId }) => serviceId === service);
    return [
      [`s${i}`, service],
      [`e${i}`, own.filter(isEpisode).map(({ contentId, episodeId }) => ({ contentId, episodeId }))],
      [`c${i}`, own.filter((subject) => !isEpisode(subject)).map(({ contentId }) => contentId)],
    ];
  });
  const alias = (/** @type {Subject} */ subject) => (isEpisode(subject) ? "e" : "c") + services.indexOf(subject.serviceId);
  return {
    operation: { query: `query Counts(${params}) { ${fields} }`, variables: Object.fromEntries(variables) },
    countsIn: (data) => subjects.map((subject) => data[alias(subject)].shift().viewCount),
  };
}

/** @param {Subject} subject @returns {Operation} */
function subscription({ serviceId: s, contentId: c, episodeId: e }) {
  const query = e === undefined
    ? "subscription ($s: ID!, $c: ID!) { changed: contentChanged(serviceId: $s, contentId: $c) { viewCount } }"
    : "subscription ($s: ID!, $c: ID!, $e: ID!) { changed: episodeChanged(serviceId: $s, contentId: $c, episodeId: $e) { viewCount } }";
  return { query, variables: { s, c, e } };
}

/** @param {Problem} [problem] @returns {Failure} */
const failure = (problem) => Object.assign(new Error(problem?.message), { code: problem?.extensions?.code });

/** Whether the server has turned a write down, as against not answering or being unable. @param {any} answer */
const isRefusal = (answer) => Boolean(answer?.code) && !retryable.includes(answer.code);

/** Whether a read would fail again however often it were asked. @param {any} error */
const isFinal = (error) => error?.code === "BAD_USER_INPUT";

/** The server's rule for ids. A request is refused whole for one that breaks it. @param {Record<string, unknown>} ids */
function flawOf(ids) {
  for (const [name, id] of Object.entries(ids)) {
    const flaw =
      Number.isSafeInteger(id) ? ""
      : typeof id !== "string" ? (id === undefined || id === null ? "is missing" : "is neither a string nor a whole number")
      : id === "" ? "is empty"
      : new TextEncoder().encode(id).length > mostIdBytes ? `has more than ${mostIdBytes} bytes`
      : /[\p{Cc}\p{Cs}\uFFFD]/u.test(id) ? "holds a control character, or the mark of a wrong encoding"
      : "";
    if (flaw) return failure({ message: `${name} ${flaw}`, extensions: { code: "BAD_USER_INPUT" } });
  }
  return undefined;
}

/** Tags as the API takes them, or nothing if there are none. @param {Tags} [tags] */
function tagList(tags) {
  const given = Object.entries(tags ?? {}).filter(([, value]) => value !== undefined && value !== null);
  if (typeof (tags ?? {}) !== "object" || Array.isArray(tags) || given.some(([, value]) => typeof value === "object")) {
    throw failure({ message: 'tags must be an object of plain values, such as { device: "phone" }', extensions: { code: "BAD_USER_INPUT" } });
  }
  return given.length > 0 ? given.map(([name, value]) => ({ name, value: String(value) })) : undefined;
}

/** Reads `data-tags`, such as "device=phone, source=search". @param {string} [text] @returns {Tags} */
const parseTags = (text = "") =>
  Object.fromEntries(text.split(",").filter((tag) => tag.trim()).map((tag) => tag.split("=").map((part) => part.trim())).map(([name, value = ""]) => [name, value]));

/** The reader whom a token names. A backend's names itself. @param {string} [token] @returns {string | undefined} */
function readerOf(token) {
  const { role, sub } = claims(token);
  return role === "writer" || role === "admin" || flawOf({ sub }) ? undefined : sub;
}

/** @param {string} message */
const report = (message) => console.error(`viewcount: ${message}`);

/** @param {string} message @param {Element[]} about */
const warn = (message, ...about) => console.warn(`viewcount: ${message}`, ...about);

/** @param {View} [view] */
const describe = (view) => (view ? `a view of ${JSON.stringify([view.serviceId, view.contentId, view.episodeId])}` : "a view");

/** @param {View | undefined} view @param {string} why */
const reportLoss = (view, why) => report(`${describe(view)} was dropped: ${why}`);

/** Splits a list by a key, in the order of each key's first item. @template T @param {T[]} list @param {(item: T) => unknown} keyOf */
function groups(list, keyOf) {
  /** @type {Map<unknown, T[]>} */
  const byKey = new Map(list.map((item) => [keyOf(item), []]));
  for (const item of list) byKey.get(keyOf(item))?.push(item);
  return [...byKey.values()];
}

/** Keeps pages from returning to a restarted server all at once. @param {number} ms */
const jitter = (ms) => ms * (0.5 + Math.random() / 2);

// crypto.randomUUID is missing on plain HTTP.
const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** A UUID of version 7. The server keeps keys of about one time together, and needs no clock to be right. */
function timedKey() {
  const time = Math.max(Math.floor(Date.now()), 0).toString(16).padStart(12, "0");
  const random = randomId();
  const variant = (8 + (parseInt(random.slice(-1), 16) % 4)).toString(16);
  return [time.slice(0, 8), time.slice(8, 12), `7${random.slice(0, 3)}`, variant + random.slice(3, 6), random.slice(6, 18)].join("-");
}

/** @template T @param {() => T} act @returns {T | undefined} nothing if it throws */
function attempt(act) {
  try {
    return act();
  } catch {
    return undefined;
  }
}

/**
 * What a signed token says of itself, unverified; nothing for any other.
 * @param {string} [token]
 * @returns {Record<string, any>}
 */
export function claims(token) {
  const base64 = (String(token).split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
  const bytes = () => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
  return attempt(() => JSON.parse(new TextDecoder().decode(bytes()))) ?? {};
}

/**
 * Runs something whenever the reader can see the page: not while it is prerendered, or in a background tab.
 * @param {(signal: AbortSignal) => () => void} start returns its undoing
 */
function whileVisible(start) {
  /** @type {AbortController | undefined} */
  let running;
  const ended = new AbortController();
  const check = () => {
    if (ended.signal.aborted || document.hidden || /** @type {any} */ (document).prerendering) {
      running?.abort();
      running = undefined;
    } else if (!running) {
      const { signal } = (running = new AbortController());
      signal.onabort = start(signal);
    }
  };
  document.addEventListener("visibilitychange", check, { signal: ended.signal });
  document.addEventListener("prerenderingchange", check, { signal: ended.signal });
  check();
  return () => {
    ended.abort();
    check();
  };
}

/** Resolves once the reader can see the page. */
async function seen() {
  let stop = () => {};
  await new Promise((resolve) => {
    stop = whileVisible(() => {
      resolve(undefined);
      return () => {};
    });
  });
  stop();
}

/** Does what a script tag's data attributes ask. @param {HTMLScriptElement} tag */
function start(tag) {
  // A page can hold two copies of this module, by two addresses that lead to one file.
  if (!Reflect.defineProperty(tag, Symbol.for("viewcount"), { value: {} })) return;
  const { service: serviceId = "", content: contentId = "", episode: episodeId, viewer: viewerId, live, url } = tag.dataset;
  const isOn = (/** @type {string | undefined} */ attribute) => attribute !== undefined && attribute !== "false";
  const deferred = isOn(tag.dataset.deferred);
  const client = new Client({ url, viewerId, deferred, token: () => tag.dataset.token });
  let stop = () => {};
  const show = () => {
    stop();
    stop = client.show({ serviceId, contentId, episodeId, live: isOn(live) });
  };
  const count = async () => {
    if (episodeId === undefined) return;
    const tags = parseTags(tag.dataset.tags);
    await client.count({ serviceId, contentId, episodeId, tags }).catch((error) => report(`the view was not counted: ${error.message}`));
  };
  const visit = async () => {
    if (deferred) {
      show();
      return count();
    }
    stop();
    // The counts are read after the view, so that they include it, unless its answer is long in coming.
    const impatience = setTimeout(show, pollMs);
    await count();
    clearTimeout(impatience);
    show();
  };
  addEventListener("pageshow", ({ persisted }) => persisted && visit());
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", visit);
  else visit();
}

// A module has no document.currentScript, and knows only the address that any redirects ended at.
for (const tag of globalThis.document?.scripts ?? []) {
  const likely = tag.type === "module" && tag.src && (/\/client\.js\b/.test(tag.src) || tag.matches("[data-service], [data-content], [data-episode]"));
  if (tag.src === import.meta.url) start(tag);
  else if (likely) fetch(tag.src, { cache: "force-cache" }).then(({ url }) => url === import.meta.url && start(tag), () => {});
}
