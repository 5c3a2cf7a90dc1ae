// A site of the tests' own, and the flags that keep Chromium from reaching any other host.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

/** @type {Map<string, string>} */
const files = new Map();

/** What pages have asked for under /report/, in order. @type {string[]} */
export const reports = [];

const site = createServer(({ url = "" }, res) => {
  if (url.startsWith("/report/")) reports.push(url.slice("/report/".length));
  if (url.startsWith("/redirect/")) return res.writeHead(302, { Location: decodeURIComponent(url.slice("/redirect/".length)) }).end();
  return res.writeHead(200, { "Content-Type": url.endsWith(".js") ? "text/javascript" : "text/html; charset=utf-8" }).end(files.get(url));
}).unref();
await once(site.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());

// The server takes HeadlessChrome for a crawler.
export const userAgent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";

// A .test host is plain HTTP, while site.localhost is a secure context.
export const flags = [
  `--host-resolver-rules=MAP *.test 127.0.0.1:${port}, MAP site.localhost 127.0.0.1:${port}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
  ...["--no-proxy-server", "--disable-gpu", "--disable-quic", "--no-first-run"],
  ...["--disable-background-networking", "--disable-component-update", "--disable-sync"],
];

/** Puts a file on the site, and returns its path. @param {string} text @param {string} [path] */
export function publish(text, path = `/${files.size}`) {
  files.set(path, text);
  return path;
}

/** A path of the site that redirects. @param {string} to */
export const redirect = (to) => `/redirect/${encodeURIComponent(to)}`;

/** The example of docs/frontend.md that starts with this text, pointed at a server. @param {string} start @param {string} server */
export function fromGuide(start, server) {
  const guide = readFileSync(new URL("../../../docs/frontend.md", import.meta.url), "utf8");
  return guide.slice(guide.indexOf(`\n${start}`)).replace(/```[^]*/, "").replaceAll("https://views.example.com", server);
}

/** The tag that counts an episode. @param {string} server @param {import("./server.js").Ids} ids @param {string} [more] */
export const scriptTag = (server, { serviceId, contentId, episodeId }, more = "") =>
  `<script type="module" src="${server}/client.js" data-service="${serviceId}" data-content="${contentId}" data-episode="${episodeId}" ${more}></script>`;
