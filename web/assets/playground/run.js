// Runs one operation, for GraphiQL and the console alike. Every failure is an answer, so it is shown.

import { Socket } from "../client.js";

/** @import { Answer } from "../client.js" */

const endpoint = new URL("graphql", location.href).href;

/** @param {string} message @returns {Answer} */
export const failed = (message) => ({ errors: [{ message }] });

/**
 * @param {{ query: string, variables?: object, operationName?: string }} operation
 * @param {Record<string, string>} headers
 * @param {(answer: Answer) => void} onAnswer
 * @param {() => void} onEnd
 * @returns {() => void} stops it
 */
export function run(operation, headers, onAnswer, onEnd) {
  if (isSubscription(operation)) return subscribe(operation, headers, onAnswer, onEnd);
  if (/\$newKey\s*:/.test(operation.query)) {
    operation = { ...operation, variables: { newKey: crypto.getRandomValues(new Uint32Array(4)).join("-"), ...operation.variables } };
  }
  const stopped = new AbortController();
  post(operation, headers, stopped.signal)
    .catch((error) => failed(`The request failed: ${error.message}`))
    .then((answer) => {
      if (stopped.signal.aborted) return;
      onAnswer(answer);
      onEnd();
    });
  return () => stopped.abort();
}

/** @type {typeof run} */
function subscribe(operation, headers, onAnswer, onEnd) {
  let reconnecting = false;
  // A browser cannot set a WebSocket's headers, so they travel in its first message.
  const stop = new Socket(endpoint, { params: headers, heartbeatMs: 3000 }).subscribe(operation, {
    next(answer) {
      reconnecting = false;
      onAnswer(answer);
    },
    lost() {
      reconnecting = true;
      onAnswer(failed("There is no connection to the server. Reconnecting…"));
    },
    end(errors) {
      reconnecting = false;
      if (errors) onAnswer({ errors });
      onEnd();
    },
  });
  return () => {
    stop();
    if (reconnecting) onAnswer(failed("Stopped, while there was no connection to the server."));
    reconnecting = false;
  };
}

/** @param {object} operation @param {Record<string, string>} headers @param {AbortSignal} signal @returns {Promise<Answer>} */
async function post(operation, headers, signal) {
  const all = new Headers(headers);
  all.set("Content-Type", "application/json");
  const response = await fetch(endpoint, { method: "POST", headers: all, body: JSON.stringify(operation), signal });
  return response.json().catch(() => failed(`The answer was not GraphQL (HTTP ${response.status}).`));
}

/** @param {{ query: string, operationName?: string }} operation */
function isSubscription({ query, operationName }) {
  const code = query.replace(/"""[^]*?"""|"(?:\\.|[^"\\])*"|#.*/g, " ");
  return [...code.matchAll(/(?:^|\})\s*subscription\b\s*(\w*)/g)].some(([, name]) => !operationName || name === operationName);
}
