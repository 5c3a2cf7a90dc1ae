// The fastest alternative that we know: Mercurius with graphql-jit over Redis.
// Usage: node server.js PORT REDIS_PORT WORKERS
import cluster from "node:cluster";
import { readFileSync } from "node:fs";
import Fastify from "fastify";
import { Redis } from "ioredis";
import mercurius from "mercurius";

/** @typedef {{serviceId: string, contentId: string}} Content */
/** @typedef {Content & {episodeId: string}} Episode */
/** @typedef {(episodes: string, totals: string, viewer: string, episode: string, content: string) => Promise<number>} Count */

const viewerWindow = 30 * 60;
const [port, redisPort, workers] = process.argv.slice(2).map(Number);

// One atomic command a view. It keeps each content's total too, so a total is read like a count.
const countView = `
  if KEYS[3] ~= '' and not redis.call('SET', KEYS[3], 1, 'NX', 'EX', ${viewerWindow}) then return 0 end
  redis.call('HINCRBY', KEYS[1], ARGV[1], 1)
  redis.call('HINCRBY', KEYS[2], ARGV[2], 1)
  return 1`;

/** @param {Episode} episode */
const field = ({ contentId, episodeId }) => `${contentId}/${episodeId}`;

async function serve() {
  const redis = /** @type {Redis & {count: Count}} */ (
    new Redis(redisPort, "127.0.0.1", {
      enableAutoPipelining: true,
      scripts: { count: { lua: countView, numberOfKeys: 3 } },
    })
  );

  /**
   * Returns a loader that sends one HMGET for each service in its batch.
   * @template {Content} T
   * @param {string} hash
   * @param {(obj: T) => string} fieldOf
   */
  const counts = (hash, fieldOf) => ({
    // The cache serialises every object to find repeats, which costs more than reading them twice.
    opts: { cache: false },
    /** @param {{obj: T}[]} queries */
    async loader(queries) {
      /** @type {Map<string, number[]>} */
      const services = new Map();
      queries.forEach(({ obj }, i) => services.get(obj.serviceId)?.push(i) ?? services.set(obj.serviceId, [i]));
      const found = new Array(queries.length);
      for (const [service, places] of services) {
        const values = await redis.hmget(`${hash}:${service}`, ...places.map((i) => fieldOf(queries[i].obj)));
        places.forEach((place, i) => (found[place] = Number(values[i])));
      }
      return found;
    },
  });

  const app = Fastify();
  await app.register(mercurius, {
    schema: readFileSync(new URL("../textbook/schema.graphqls", import.meta.url), "utf8"),
    jit: 1,
    resolvers: {
      Query: {
        episodes: (_, /** @type {{serviceId: string, keys: Episode[]}} */ { serviceId, keys }) =>
          keys.map(({ contentId, episodeId }) => ({ serviceId, contentId, episodeId })),
        contents: (_, /** @type {{serviceId: string, contentIds: string[]}} */ { serviceId, contentIds }) =>
          contentIds.map((contentId) => ({ serviceId, contentId })),
      },
      Mutation: {
        async incrementView(_, /** @type {Episode & {viewerId?: string}} */ view) {
          const { serviceId, contentId, viewerId } = view;
          const viewer = viewerId ? `viewer:${serviceId}:${field(view)}:${viewerId}` : "";
          const counted = await redis.count(`episodes:${serviceId}`, `totals:${serviceId}`, viewer, field(view), contentId);
          return { outcome: counted ? "COUNTED" : "REPEAT_VIEW" };
        },
      },
    },
    loaders: {
      Episode: { viewCount: counts("episodes", field) },
      Content: { viewCount: counts("totals", (content) => content.contentId) },
    },
  });
  await app.listen({ host: "127.0.0.1", port });
}

if (cluster.isPrimary) {
  for (let i = 0; i < workers; i++) cluster.fork();
} else {
  await serve();
}
