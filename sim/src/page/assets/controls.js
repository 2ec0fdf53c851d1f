// @ts-check
// A card's buttons and fields, and the callbacks that they send.

import { ask, button, div, h, isWebAddress, toast } from "./dom.js";
import { text } from "./markdown.js";
import { post } from "./server.js";
import { words } from "./words.js";

/** @import { Part, Tapped } from "./server.js" */

/** @typedef {{element: HTMLElement, read: () => string | string[] | boolean}} Field */

/**
 * @typedef {object} Scope
 * @property {string} id The message that holds the card.
 * @property {(Field & {name: string, required: boolean})[]} [fields] Those of the enclosing form.
 */

/**
 * Each kind of field, and the member that carries its value in a callback outside a form.
 * @type {Record<string, [(part: Part) => Field, string]>}
 */
const FIELDS = {
  input: [input, "input_value"],
  select_static: [select, "option"],
  multi_select_static: [multiSelect, "options"],
  checker: [checker, "checked"],
};

/**
 * @param {Part} part
 * @param {Scope} scope
 */
export function control(part, scope) {
  const kind = FIELDS[part.tag];
  if (!kind) return drawButton(part, scope);
  const [draw, member] = kind;
  const { element, read } = draw(part);
  const attributes = {
    "data-testid": "card-field",
    "data-name": part.name,
    disabled: part.disabled,
  };
  const field = h("fieldset", attributes, element);
  const required = part.required ?? part.tag === "multi_select_static";
  const callback = behavior(part, "callback");
  if (scope.fields) {
    scope.fields.push({ element: field, read, name: part.name, required });
    field.oninput = () => field.classList.remove("missing");
  } else if (callback) {
    field.onchange = () =>
      send(scope.id, { tag: part.tag, value: callback.value, [member]: read() });
  }
  return field;
}

/**
 * @param {Part} part
 * @param {string} type
 * @returns {Part | undefined}
 */
const behavior = (part, type) =>
  part.behaviors?.find((/** @type {Part} */ one) => one.type === type);

/**
 * @param {Part} part
 * @param {Scope} scope
 */
function drawButton(part, scope) {
  const attributes = {
    class: `button ${part.type ?? "default"} ${part.size ?? "medium"}`,
    disabled: part.disabled,
    title: part.disabled && part.disabled_tips?.content,
    "data-width": part.width,
    "data-testid": "card-button",
  };
  const element = button(attributes, press, text(part.text));

  async function press() {
    if (part.form_action_type === "reset") return element.form?.reset();
    const submitted = scope.fields && submission(part, scope.fields);
    if (scope.fields && !submitted) return toast("warning", words.required);
    if (part.confirm && !(await ask(part.confirm.title.content, part.confirm.text.content))) return;
    const url = behavior(part, "open_url")?.default_url ?? "";
    if (isWebAddress(url)) window.open(url, "_blank", "noreferrer");
    const callback = behavior(part, "callback");
    if (!callback && !submitted) return;
    element.disabled = true;
    await send(scope.id, { tag: "button", value: callback?.value, ...submitted });
    element.disabled = false;
  }
  return element;
}

/**
 * What a submit adds to its callback. Marks the required fields that are empty, if any, instead.
 * @param {Part} submit
 * @param {NonNullable<Scope["fields"]>} fields
 */
function submission(submit, fields) {
  const missing = fields.filter((field) => field.required && String(field.read()) === "");
  missing.forEach((field) => field.element.classList.add("missing"));
  if (missing.length > 0) return undefined;
  return {
    name: submit.name,
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    form_value: Object.fromEntries(fields.map((field) => [field.name, field.read()])),
  };
}

/**
 * @param {string} id
 * @param {object} action
 */
async function send(id, action) {
  /** @type {Tapped | undefined} */
  const tapped = await (await post("tap", { id, action }))?.json();
  if (!tapped) toast("error", words.failed);
  else if (tapped.error) toast("error", `${words.tapFailed} ${tapped.error}`);
  else if (tapped.toast) toast(tapped.toast.kind, tapped.toast.text);
}

/** @param {Part} part */
function input(part) {
  const shared = {
    class: "entry",
    placeholder: part.placeholder?.content,
    maxlength: part.max_length ?? 1000,
  };
  const entry =
    part.input_type === "multiline_text"
      ? h("textarea", { ...shared, rows: part.rows ?? 3 })
      : h("input", { ...shared, type: part.input_type ?? "text" });
  entry.defaultValue = part.default_value ?? "";
  return {
    element: h("label", { class: "labelled" }, text(part.label), entry),
    read: () => entry.value,
  };
}

/** @param {Part} part */
function select(part) {
  const placeholder = part.placeholder?.content ?? words.choose;
  /** @param {Part} option */
  const draw = ({ value, text }) =>
    h("option", { value, selected: value === part.initial_option }, text.content);
  const element = h(
    "select",
    { class: "entry", "aria-label": placeholder },
    h("option", { value: "" }, placeholder),
    ...(part.options ?? []).map(draw),
  );
  return { element, read: () => element.value };
}

/** @param {Part} part */
function multiSelect(part) {
  /** @param {Part} option */
  const draw = ({ value, text }) =>
    tick(text.content, part.selected_values?.includes(value), value);
  const element = div(
    "entry multiple",
    part.placeholder && div("placeholder", text(part.placeholder)),
    ...(part.options ?? []).map(draw),
  );
  const read = () =>
    [...element.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
  return { element, read };
}

/** @param {Part} part */
function checker(part) {
  const element = tick(text(part.text), part.checked);
  return { element, read: () => element.querySelector(":checked") !== null };
}

/**
 * @param {Node | string} label
 * @param {boolean | undefined} checked
 * @param {string} [value]
 */
const tick = (label, checked, value) =>
  h("label", { class: "tick" }, h("input", { type: "checkbox", checked, value }), label);
