// Saves rows as a file for a spreadsheet.

import { h } from "../dom.js";

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. In some locales a cell starts after a semicolon. @param {string | number} value */
const cell = (value) => (typeof value === "number" ? value : `"${value.replace(/(?<=^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "'").replaceAll('"', '""')}"`);

/** @param {string} name @param {(string | number)[][]} rows */
export function download(name, rows) {
  // Excel needs the byte order mark to read UTF-8.
  const file = new Blob(["\uFEFF", rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("")], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
