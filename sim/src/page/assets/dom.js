// @ts-check
// Building elements. Strings only ever become text nodes, so no message can become markup.

import { mediaUrl } from "./server.js";
import { words } from "./words.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Record<string, string | number | boolean | undefined>} attributes
 * @param {Child[]} children
 */
export function h(name, attributes = {}, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) {
      element.setAttribute(key, value === true ? "" : String(value));
    }
  }
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * @param {string} className
 * @param {Child[]} children
 */
export const div = (className, ...children) => h("div", { class: className }, ...children);

/**
 * @param {Parameters<typeof h>[1]} attributes
 * @param {() => unknown} onClick
 * @param {Child[]} children
 */
export function button(attributes, onClick, ...children) {
  const element = h("button", { type: "button", ...attributes }, ...children);
  element.onclick = onClick;
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} url */
export const isWebAddress = (url) => /^https?:\/\//i.test(url);

/**
 * A link, which as in Feishu is dead unless it is a web address.
 * @param {string} url
 * @param {Child[]} children
 */
export const link = (url, ...children) =>
  h("a", { href: isWebAddress(url) && url, target: "_blank", rel: "noreferrer" }, ...children);

/**
 * @param {string} key
 * @param {string} alt
 */
export function picture(key, alt = words.picture) {
  const image = h("img", { src: mediaUrl(key), alt, "data-testid": "picture" });
  return h("a", { class: "picture", href: mediaUrl(key), target: "_blank" }, image);
}

const ICONS = {
  attach: "m20 11-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 5 5l-8 8a1.7 1.7 0 0 1-2.5-2.5L15 7",
  bolt: "M13 3 5 14h6l-1 7 8-11h-6z",
  close: "m7 7 10 10M17 7 7 17",
  file: "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zm0 0v5h5M9 13h6m-6 4h4",
  group: "M9 11a3 3 0 1 0 0-6 3 3 0 0 0 0 6m-6 8a6 5 0 0 1 12 0M16 5a3 3 0 0 1 0 6m2 4q3 1 3 4",
  person: "M12 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7m-7 8a7 5 0 0 1 14 0",
  recall: "M9 5 4 10l5 5m-5-5h11a4.5 4.5 0 0 1 0 9h-3",
  reply: "M5 5h14a1 1 0 0 1 1 1v10a1 1 0 0 1-1 1h-7l-4 3v-3H5a1 1 0 0 1-1-1V6a1 1 0 0 1 1-1m3 6h8",
  send: "M4 4.5 21 12 4 19.5 7 12zM7 12h6",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** @param {"bot" | "person" | "group"} who */
export const avatar = (who) =>
  who === "bot"
    ? h("img", { class: "avatar", src: "icon.svg", alt: "" })
    : div(`avatar ${who}`, icon(who));

const TOAST_MS = 5000;

/**
 * @param {string} kind
 * @param {string} text
 */
export function toast(kind, text) {
  const element = h("div", { class: "toast", "data-testid": "toast", "data-kind": kind }, text);
  byId("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/**
 * @param {string} title
 * @param {string} text
 * @returns {Promise<boolean>}
 */
export function ask(title, text) {
  const dialog = h("dialog", { "data-testid": "confirm" }, h("h2", {}, title), h("p", {}, text));
  /** @type {(answer: string, look: string, label: string) => HTMLElement} */
  const choice = (answer, look, label) =>
    button(
      { class: `button ${look}`, "data-testid": `confirm-${answer}` },
      () => dialog.close(answer),
      label,
    );
  dialog.append(
    div(
      "choices",
      choice("cancel", "default", words.cancel),
      choice("ok", "primary_filled", words.confirm),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "ok");
    };
  });
}
