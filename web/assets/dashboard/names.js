// Titles, episodes and groups as the catalogue names them. An id is always shown too, since names need not differ.

import { h, idText } from "../dom.js";
import { linkTo } from "./state.js";

/**
 * @import { Ask } from "./request.js"
 * @typedef {(content: string, episode?: string | null) => string | null | undefined} Names
 */

const mostAsked = 1000;

/** @param {string} id @param {string | null} [name] */
export const named = (id, name) => (name && name !== id ? h("span", { className: "named" }, h("bdi", {}, name), " ", idText(id)) : idText(id));

/** The same where only text fits. @param {string} id @param {string | null} [name] */
export const namedText = (id, name) => (name && name !== id ? `${name} (${id})` : id);

/** A link to a title's page, or an episode's. @param {string} content @param {string | null} [episode] @param {Names} [names] */
export const titleLink = (content, episode, names) =>
  h("a", { className: "name", href: linkTo({ content, episode: episode ?? "" }) }, named(content, names?.(content)), episode ? named(episode, names?.(content, episode)) : "");

/** A group's id as in `genre:drama`, where the kind is optional. @param {string} id */
export function groupParts(id) {
  const [, kind = "", label = id] = /^([^:]+):(.+)$/s.exec(id) ?? [];
  return { kind, label };
}

/** @param {string} id */
export function groupText(id) {
  const { kind, label } = groupParts(id);
  return [kind && h("span", { className: "kind" }, h("bdi", {}, kind), " "), h("bdi", {}, label)];
}

/**
 * Reads the names of some titles and episodes.
 * @param {Ask} ask @param {string} service @param {{ contentId?: string | null, episodeId?: string | null }[]} wanted
 * @returns {Promise<Names>}
 */
export async function readNames(ask, service, wanted) {
  const query = `query Names($service: ID!, $contents: [ID!]!, $episodes: [EpisodeKey!]!) {
    contents(serviceId: $service, contentIds: $contents) { contentId name }
    episodes(serviceId: $service, keys: $episodes) { contentId episodeId name }
  }`;
  /** No id holds a line break. @type {(content: string, episode?: string | null) => string} */
  const key = (content, episode) => `${content}\n${episode ?? ""}`;
  const contents = [...new Set(wanted.flatMap(({ contentId }) => contentId ?? []))];
  const episodes = [...new Map(wanted.flatMap(({ contentId, episodeId }) => (contentId && episodeId ? [[key(contentId, episodeId), { contentId, episodeId }]] : []))).values()];
  /** @type {Map<string, string | null>} */
  const names = new Map();
  for (let i = 0; i < Math.max(contents.length, episodes.length); i += mostAsked) {
    const found = await ask(query, { service, contents: contents.slice(i, i + mostAsked), episodes: episodes.slice(i, i + mostAsked) });
    for (const { contentId, episodeId, name } of [...found.contents, ...found.episodes]) names.set(key(contentId, episodeId), name);
  }
  return (content, episode) => names.get(key(content, episode));
}
