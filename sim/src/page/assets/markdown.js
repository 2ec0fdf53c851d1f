// @ts-check
// Draws the Markdown that the stand-in has parsed.

import { button, div, h, link, picture } from "./dom.js";
import { words } from "./words.js";

/** @import { Part, Token } from "./server.js" */

const ROWS_A_PAGE = 5;
/** Deeper elements are flattened, since a browser cannot lay out thousands of levels. */
const DEPTH_LIMIT = 32;

/**
 * A text object of a card, plain or not.
 * @param {Part | undefined} part
 */
export const text = (part) => (part?.tokens ? markdown(part.tokens) : part?.content);

/** @param {Token[]} tokens */
export function markdown(tokens) {
  const root = div("markdown");
  /** @type {{element: HTMLElement, token?: Token}[]} */
  const open = [];
  const top = () => open[Math.min(open.length, DEPTH_LIMIT) - 1]?.element ?? root;
  for (const token of tokens) {
    if (token.is === "text") {
      top().append(token.text);
    } else if (token.is === "close") {
      // Live tags that were left open end with the element around them.
      open.length = Math.max(
        open.findLastIndex((entry) => entry.token?.is === "open"),
        0,
      );
    } else if (token.closing) {
      if (open.at(-1)?.token?.is === "live") open.pop();
    } else if (token.name === "br" || token.name === "hr") {
      top().append(h(token.name));
    } else {
      const element = token.is === "open" ? block(token) : live(token);
      top().append(element);
      open.push({ element, token });
    }
  }
  root.querySelectorAll("pre").forEach(frameCode);
  root.querySelectorAll("table").forEach((table) => table.replaceWith(paged([...table.rows])));
  // What Markdown puts inside an image is its description.
  for (const image of root.querySelectorAll(".picture > img")) {
    image.setAttribute("alt", image.parentElement?.textContent ?? "");
    image.parentElement?.replaceChildren(image);
  }
  return root;
}

/** @param {Token} token */
function block({ name, detail }) {
  switch (name) {
    case "a":
      return link(detail);
    case "img":
      return picture(detail);
    case "ol":
      return h("ol", { start: detail });
    case "pre":
      return h("pre", { "data-language": detail.toLowerCase() });
    default:
      return document.createElement(name);
  }
}

/** @param {Token} token */
function live({ name, detail }) {
  switch (name) {
    case "a":
    case "link":
      return link(detail);
    case "at":
    case "person":
      return h("span", { class: "at" }, `@${words.you}`);
    default:
      return h("span", { class: name, "data-colour": detail });
  }
}

/** @param {HTMLPreElement} pre */
function frameCode(pre) {
  const language = pre.dataset.language ?? "";
  /** @param {string} line */
  const change = (line) => language === "diff" && { "+": "added", "-": "removed" }[line.charAt(0)];
  const lines = pre.textContent.replace(/\n$/, "").split("\n");
  const code = h(
    "code",
    {},
    ...lines.map((line) => h("span", { class: change(line) }, `${line}\n`)),
  );
  const caption = language !== "plain_text" && language && div("language", language);
  pre.replaceWith(div("code", caption, h("pre", { tabindex: 0 }, code)));
}

/**
 * A table that shows a few rows at a time, below its first.
 * @param {HTMLTableRowElement[]} rows
 */
export function paged(rows, size = ROWS_A_PAGE) {
  const body = rows.slice(1);
  const pages = Math.ceil(body.length / size);
  const place = h("span");
  let page = 0;
  /** @param {number} step */
  const turn = (step) => {
    page = Math.max(0, Math.min(page + step, pages - 1));
    body.forEach((row, index) => (row.hidden = Math.floor(index / size) !== page));
    place.textContent = `${page + 1} / ${pages}`;
  };
  turn(0);
  const pager = div(
    "pager",
    button({ "aria-label": words.previous }, () => turn(-1), "‹"),
    place,
    button({ "aria-label": words.next }, () => turn(1), "›"),
  );
  return div("table", div("rows", h("table", {}, ...rows)), pages > 1 && pager);
}
