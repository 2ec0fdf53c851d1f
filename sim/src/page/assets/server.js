// @ts-check
// What the page and the stand-in say to each other.

/**
 * One step through parsed Markdown.
 * @typedef {object} Token
 * @property {"open" | "close" | "text" | "live"} is
 * @property {string} name
 * @property {string} detail
 * @property {string} text
 * @property {boolean} closing
 */

/**
 * Any object of a card or post. The stand-in has already checked it against Feishu's schema.
 * @typedef {{tag: string, tokens?: Token[], [property: string]: any}} Part
 */

/** @typedef {"private" | "group"} Chat */

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {Chat} chat
 * @property {boolean} fromBot
 * @property {string} kind
 * @property {number} time
 * @property {number} version Rises with each change of the content.
 * @property {string | null} topic The root of the topic that it is a reply in.
 * @property {string | null} quotes
 * @property {boolean} recalled
 * @property {boolean} urgent
 * @property {string} text
 * @property {string} preview
 * @property {Part} content
 * @property {number} size A file's bytes.
 */

/** @typedef {{toast: {kind: string, text: string} | null, error: number | null}} Tapped */

/** @type {{banner: string, prompts: string[], language: "zh" | "en", console: string | null}} */
export const options = await (await fetch("options")).json();

/** @param {string} key */
export const mediaUrl = (key) => `media/${encodeURIComponent(key)}`;

/**
 * Resolves to nothing if the request fails.
 * @param {"say" | "recall" | "tap" | "refund"} path
 * @param {FormData | object} body
 */
export async function post(path, body) {
  const request =
    body instanceof FormData
      ? { body }
      : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const response = await fetch(path, { method: "POST", ...request }).catch(() => undefined);
  return response?.ok ? response : undefined;
}

/**
 * @param {(update: {connected: boolean, messages: Message[]}) => void} onUpdate
 * @param {() => void} onLost
 */
export function listen(onUpdate, onLost) {
  const events = new EventSource("events");
  events.onmessage = (event) => onUpdate(JSON.parse(event.data));
  events.onerror = onLost;
}
