// @ts-check
// Draws a card in JSON 2.0.

import { control } from "./controls.js";
import { div, h, picture } from "./dom.js";
import { paged, text } from "./markdown.js";

/** @import { Part } from "./server.js" */
/** @import { Scope } from "./controls.js" */

/** @type {Record<string, string>} */
const SPACINGS = { small: "4px", medium: "8px", large: "12px", extra_large: "16px" };
/** @type {Record<string, string>} */
const ALIGNMENTS = { left: "start", top: "start", center: "center", right: "end", bottom: "end" };

/**
 * @param {string} id The message that holds the card.
 * @param {Part} card
 */
export function drawCard(id, { header, body, config }) {
  const attributes = {
    class: "card",
    "data-testid": "card",
    "data-template": header?.template ?? "default",
    "data-streaming": config?.streaming_mode,
  };
  return h("section", attributes, header && drawHeader(header), stack("body", body, { id }));
}

/** @param {Part} header */
function drawHeader({ title, subtitle, template, text_tag_list: tags = [] }) {
  /** @param {Part} tag */
  const drawTag = (tag) =>
    h("span", { class: "text_tag", "data-colour": tag.color }, text(tag.text));
  return h(
    "header",
    { "data-colour": template ?? "default" },
    h("h3", { "data-testid": "card-title" }, text(title)),
    ...tags.slice(0, 3).map(drawTag),
    subtitle && div("subtitle", text(subtitle)),
  );
}

/**
 * A container's elements, laid out as it asks.
 * @param {string} className
 * @param {Part} part
 * @param {Scope} scope
 */
function stack(className, part, scope) {
  /** @type {Part[]} */
  const children = part.columns ?? part.elements ?? [];
  const across = part.tag === "column_set" || part.direction === "horizontal";
  const element = div(
    `${className} ${across ? "across" : "down"}`,
    ...children.map((child) => component(child, scope)),
  );
  const spacing = across ? part.horizontal_spacing : part.vertical_spacing;
  element.style.gap = SPACINGS[spacing] ?? spacing ?? "";
  element.style.padding = part.padding ?? "";
  element.style.justifyContent =
    ALIGNMENTS[across ? part.horizontal_align : part.vertical_align] ?? "";
  element.style.alignItems = ALIGNMENTS[across ? part.vertical_align : part.horizontal_align] ?? "";
  return element;
}

/**
 * @param {Part} part
 * @param {Scope} scope
 * @returns {HTMLElement}
 */
function component(part, scope) {
  const element = bare(part, scope);
  element.style.margin = part.margin ?? "";
  return element;
}

/**
 * @param {Part} part
 * @param {Scope} scope
 */
function bare(part, scope) {
  switch (part.tag) {
    case "markdown":
      return paragraph(part);
    case "div":
      return part.text ? paragraph(part.text) : div("text");
    case "hr":
      return h("hr");
    case "img":
      return picture(part.img_key, part.alt.content);
    case "column_set":
      return stack(`columns ${part.flex_mode ?? "none"}`, part, scope);
    case "column":
      return column(part, scope);
    case "collapsible_panel":
      return panel(part, scope);
    case "table":
      return table(part);
    case "form":
      return form(part, scope);
    default:
      return control(part, scope);
  }
}

/** @param {Part} part */
function paragraph(part) {
  const attributes = {
    class: `text ${part.text_size ?? "normal"}`,
    "data-colour": part.text_color,
  };
  const element = h("div", attributes, text(part));
  element.style.textAlign = part.text_align ?? "";
  if (part.lines) {
    element.classList.add("clamped");
    element.style.webkitLineClamp = part.lines;
  }
  return element;
}

/**
 * @param {Part} part
 * @param {Scope} scope
 */
function column(part, scope) {
  const element = stack("column", part, scope);
  if (part.width === "weighted") element.style.flex = `${part.weight ?? 1} 1 0`;
  else if (part.width?.endsWith("px")) element.style.flex = `0 0 ${part.width}`;
  return element;
}

/**
 * @param {Part} part
 * @param {Scope} scope
 */
function panel(part, scope) {
  const framed = part.border || part.background_color;
  return h(
    "details",
    { class: framed ? "framed" : undefined, open: part.expanded, "data-testid": "card-panel" },
    h("summary", {}, text(part.header.title)),
    stack("panel", part, scope),
  );
}

/** @param {Part} part */
function table(part) {
  /** @type {Part[]} */
  const columns = part.columns;
  /** @param {(column: Part) => unknown} cell */
  const row = (cell) =>
    h("tr", {}, ...columns.map((column) => h("td", {}, String(cell(column) ?? ""))));
  const rows = part.rows.map((/** @type {Part} */ values) => row((column) => values[column.name]));
  return paged([row((column) => column.display_name), ...rows], part.page_size);
}

/**
 * @param {Part} part
 * @param {Scope} scope
 */
function form(part, scope) {
  const element = h("form", {}, stack("form", part, { ...scope, fields: [] }));
  element.onsubmit = (event) => event.preventDefault();
  return element;
}
