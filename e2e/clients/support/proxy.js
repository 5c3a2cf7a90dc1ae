import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect } from "node:net";

const prefix = "/stats";

/**
 * Starts a reverse proxy that serves a server under a path prefix, and can play its outage.
 * @param {import("node:test").TestContext} t
 * @param {string} server
 */
export async function startProxy(t, server) {
  const { hostname, port } = new URL(server);
  /** @type {Set<import("node:stream").Duplex>} */
  const tunnels = new Set();
  let down = false;

  /** @param {import("node:http").IncomingMessage} req */
  const route = ({ url = "" }) => (!down && url.startsWith(`${prefix}/`) ? url.slice(prefix.length) : undefined);

  const proxy = createServer((req, res) => {
    const path = route(req);
    if (!path) return res.writeHead(502).end("<h1>Bad Gateway</h1>");
    const upstream = request({ hostname, port, path, method: req.method, headers: req.headers }, (answer) => {
      answer.pipe(res.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    return req.pipe(upstream.on("error", () => res.destroy()));
  });
  proxy.on("upgrade", (req, client) => {
    const path = route(req);
    if (!path) return client.destroy();
    const upstream = connect(Number(port), hostname);
    const headers = Object.entries(req.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`GET ${path} HTTP/1.1\r\n${headers.join("")}\r\n`);
    for (const end of [client, upstream]) tunnels.add(end.on("error", () => end.destroy()));
    return client.pipe(upstream).pipe(client);
  });

  const cut = () => {
    down = true;
    for (const end of tunnels) end.destroy();
  };
  t.after(() => {
    cut();
    proxy.close().closeAllConnections();
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (proxy.address());
  return { url: `http://127.0.0.1:${address.port}${prefix}`, cut, restore: () => (down = false) };
}
