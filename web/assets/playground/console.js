// The console that stands in for GraphiQL: it runs an operation, and lists the schema.

import { byId, h } from "../dom.js";
import { examples } from "./examples.js";
import { failed, run } from "./run.js";
import { showSchema } from "./schema.js";

/** @param {string} id */
const field = (id) => /** @type {HTMLTextAreaElement} */ (byId(id));

/** @param {"variables" | "headers"} id @returns {Record<string, string>} */
function object(id) {
  try {
    const value = JSON.parse(field(id).value.trim() || "{}");
    if (value instanceof Object && !Array.isArray(value)) return value;
  } catch (cause) {
    throw new Error(`The ${id} are not JSON: ${/** @type {Error} */ (cause).message}`, { cause });
  }
  throw new Error(`The ${id} must be a JSON object, such as {"name": "value"}.`);
}

export function openConsole() {
  byId("graphiql").remove();
  byId("console").hidden = false;
  const form = /** @type {HTMLFormElement} */ (byId("editor"));
  const drafts = { ...examples };
  let cancel = () => {};

  const show = (/** @type {object} */ answer) => (byId("result").textContent = JSON.stringify(answer, null, 2));
  const stop = () => {
    cancel();
    byId("stop").hidden = true;
  };
  const choose = () => (field("query").value = drafts[field("example").value] ?? "");

  byId("example").append(...Object.keys(examples).map((name) => h("option", {}, name)));
  byId("example").onchange = choose;
  byId("query").oninput = () => (drafts[field("example").value] = field("query").value);
  byId("stop").onclick = stop;
  form.onkeydown = ({ key, ctrlKey, metaKey }) => void (key === "Enter" && (ctrlKey || metaKey) && form.requestSubmit());
  form.onsubmit = (event) => {
    event.preventDefault();
    stop();
    byId("result").textContent = "";
    try {
      cancel = run({ query: field("query").value, variables: object("variables") }, object("headers"), show, stop);
      byId("stop").hidden = false;
    } catch (error) {
      show(failed(/** @type {Error} */ (error).message));
    }
    // On a phone it lies below the editor.
    byId("result").parentElement?.scrollIntoView({ block: "nearest" });
  };
  choose();
  showSchema(byId("schema"), /** @type {HTMLInputElement} */ (byId("filter")));
}
