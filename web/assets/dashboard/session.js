// Who is signed in. This only chooses what to offer: the server decides what is allowed.

import { claims } from "../client.js";
import { h } from "../dom.js";
import { openDialog } from "./dialog.js";
import { asker, refused } from "./request.js";
import { current } from "./state.js";

/** @typedef {{ token: string, role?: string, sub?: string, services?: string[], contents?: string[], groups?: string[] }} Session */

const stored = "viewcount:token";

/** @type {Session} */
export let session = { token: "" };

/** Fires "change". */
export const sessions = new EventTarget();

/** The server has said that a token is no good, as against failing to say anything. */
class BadToken extends Error {}

/** What a token says of its holder. @param {string} token @returns {Session} */
function sessionOf(token) {
  const { role, sub, services, contents, groups } = claims(token);
  // As on the server, a list that is null allows nothing.
  const ids = (/** @type {unknown} */ list) => (list === undefined ? undefined : Array.isArray(list) ? list : []);
  return { token, role: typeof role === "string" ? role : undefined, sub, services: ids(services), contents: ids(contents), groups: ids(groups) };
}

/** A signed token expires, so the tab keeps it through a reload. A fixed one stays in memory. @param {Session} next */
function adopt(next) {
  session = next;
  try {
    sessionStorage.setItem(stored, claims(next.token).exp ? next.token : "");
  } catch {
    // Where storage is blocked, a reload signs out.
  }
  sessions.dispatchEvent(new Event("change"));
}

/**
 * Asks for something that only an admin may read: a refusal says whether the token is any good, and what its role is.
 * @param {string} token @param {AbortSignal} [signal] @returns {Promise<Session>}
 */
async function prove(token, signal) {
  if (!isAscii(token)) throw new BadToken("a token is made of ASCII characters");
  const claimed = sessionOf(token);
  const query = "query Probe($service: ID!, $content: ID) { corrections(serviceId: $service, contentId: $content, first: 1) { nodes { kind } } }";
  const role = await asker(token, signal)(query, { service: claimed.services?.[0] ?? (current().service || "-"), content: claimed.contents?.[0] }).then(
    () => "admin",
    (error) => {
      // Only an admin gets as far as hearing that the store is too old to keep corrections.
      if (/viewcount upgrade/.test(error.message)) return "admin";
      if (!refused(error, "FORBIDDEN")) throw error;
      const [fault] = /the token is (expired|unknown).*/.exec(error.message) ?? [];
      if (fault) throw new BadToken(fault);
      return /its role is (\w+)/.exec(error.message)?.[1] ?? claimed.role;
    },
  );
  return { ...claimed, role };
}

/** @param {string} token */
const isAscii = (token) => /^[ -~]+$/.test(token);

/**
 * Takes up the token of a link, or else the one that this tab kept. A signed one is adopted on its own word,
 * so that no fault of the server or the network can lose it.
 * @param {string | null} linked
 * @returns {() => Promise<void>} has the server check it, once a service is known
 */
export function resume(linked) {
  let token = linked ?? "";
  try {
    token ||= sessionStorage.getItem(stored) ?? "";
  } catch {
    // Nothing was kept.
  }
  if (claims(token).exp && isAscii(token)) adopt(sessionOf(token));
  const began = session;
  return async () => {
    if (!token) return;
    const proven = await prove(token).catch((/** @type {Error} */ error) => error);
    if (session !== began) return; // the user has signed in or out meanwhile
    if (proven instanceof BadToken) {
      adopt({ token: "" });
      askForToken(proven.message);
    } else if (proven instanceof Error) {
      if (session.token !== token) askForToken(proven.message, token);
    } else if (session.token !== token || session.role !== proven.role) {
      adopt(proven);
    }
  };
}

/** @param {string} [problem] @param {string} [value] a token that could not be checked, to try again */
export function askForToken(problem, value = "") {
  const input = h("input", { type: "password", required: true, autocomplete: "off", value });
  const signOut = h("button", { type: "button", onclick: () => (dialog.close(), adopt({ token: "" })) }, "Sign out");
  const dialog = openDialog({
    title: session.token ? "Change token" : "Sign in",
    body: [h("p", {}, "An analyst's token opens a creator's studio. An admin's also allows corrections."), h("label", {}, "Token", input)],
    action: "Sign in",
    abortable: true,
    extra: session.token ? signOut : "",
    problem,
    submit: (closed) => prove(input.value.trim(), closed).then(adopt),
  });
}
