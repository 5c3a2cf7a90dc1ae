// One GraphQL request. Ids travel as variables, never in a query's text.

import { setClock } from "./calendar.js";

/** @typedef {(query: string, variables?: object) => Promise<any>} Ask */

export const endpoint = new URL("graphql", location.href).href;

// A first ranking or a long history may be slow, and its answer is still wanted.
const timeoutMs = 120_000;

/** An error that the server gave, with its `extensions.code`. */
export class Refusal extends Error {
  /** @param {{ message: string, extensions?: { code?: string } }} error */
  constructor({ message, extensions }) {
    super(message);
    this.code = extensions?.code;
  }
}

/** @param {unknown} error @param {string} code @returns {error is Refusal} */
export const refused = (error, code) => error instanceof Refusal && error.code === code;

/** Asks for a ranking with `$figures`, and for its ranks alone where those are private. @param {Ask} ask @param {string} query @param {object} variables */
export const askRanking = (ask, query, variables) =>
  ask(query, { ...variables, figures: true }).catch((error) => {
    if (!refused(error, "FORBIDDEN")) throw error;
    return ask(query, { ...variables, figures: false });
  });

/** @param {string} token @param {AbortSignal} [signal] @returns {Ask} */
export const asker = (token, signal) => async (query, variables) => {
  const response = await fetch(endpoint, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ query, variables }),
    signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
  }).catch((cause) => {
    throw new Error("the server did not answer", { cause });
  });
  setClock(response.headers.get("Date"));
  const { data, errors } = await response.json().catch(() => ({}));
  if (errors) throw new Refusal(errors[0]);
  if (!data) throw new Error(`${response.status >= 500 ? "the server is unavailable" : "the answer was not GraphQL"} (HTTP ${response.status})`);
  return data;
};
