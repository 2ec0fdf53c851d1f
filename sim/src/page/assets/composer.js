// @ts-check
// Where the person writes: text, attachments, a quote or topic, and the suggestions.

import { button, byId, h, icon, toast } from "./dom.js";
import { options, post } from "./server.js";
import { words } from "./words.js";

/** @import { Chat } from "./server.js" */

const ATTACHMENT_LIMIT_BYTES = 100 * 2 ** 20;

const composer = /** @type {HTMLFormElement} */ (byId("composer"));
const input = /** @type {HTMLTextAreaElement} */ (byId("input"));
const attach = /** @type {HTMLInputElement} */ (byId("attach"));
const mention = byId("mention");

/** @type {Chat} */
let chat = "private";
/** @type {{id: string, line: string} | undefined} */
let context;
/** @type {{file: File, thumbnail: string | false}[]} */
let attachments = [];
/** Drafts leave one after another, so that a large one is not overtaken. */
let sending = Promise.resolve();

/** @param {Chat} next */
export function composeIn(next) {
  chat = next;
  context = undefined;
  draw();
}

/**
 * Quotes a message or, in the group, moves into its topic.
 * @param {string} id
 * @param {string} line
 */
export function replyTo(id, line) {
  context = { id, line };
  draw();
  input.focus();
}

function draw() {
  /** @param {() => void} change */
  const remover = (change) =>
    button({ "aria-label": words.remove }, () => (change(), draw()), icon("close"));
  const quoting =
    context &&
    h(
      "div",
      { class: "context", "data-testid": "context" },
      h("span", {}, `${chat === "group" ? words.inTopic : words.reply} · ${context.line}`),
      remover(() => (context = undefined)),
    );
  const attached = attachments.map(({ file, thumbnail }, index) =>
    h(
      "div",
      { class: "attachment", "data-testid": "attachment" },
      thumbnail ? h("img", { src: thumbnail, alt: "" }) : icon("file"),
      h("span", {}, file.name),
      remover(() => attachments.splice(index, 1)),
    ),
  );
  byId("extras").replaceChildren(...(quoting ? [quoting] : []), ...attached);
  mention.hidden = chat !== "group";
  input.placeholder = chat === "private" ? words.message : context ? words.inTopic : words.newTopic;
  input.ariaLabel = input.placeholder;
}

/** @param {FileList | null | undefined} chosen */
function add(chosen) {
  const files = [...(chosen ?? [])];
  const all = [...files, ...attachments.map(({ file }) => file)];
  if (all.reduce((bytes, file) => bytes + file.size, 0) > ATTACHMENT_LIMIT_BYTES) {
    return toast("warning", words.tooLarge);
  }
  for (const file of files) {
    attachments.push({
      file,
      thumbnail: file.type.startsWith("image/") && URL.createObjectURL(file),
    });
  }
  draw();
}

/**
 * @param {string} text
 * @param {"text" | "audio" | "merge_forward"} kind
 */
function send(text, kind = "text") {
  const draft = new FormData();
  const files = attachments;
  draft.set("chat", chat);
  draft.set("text", text);
  draft.set("kind", kind);
  if (context) draft.set("replyTo", context.id);
  if (chat === "group" && mention.ariaPressed === "true") draft.set("mention", "");
  for (const { file } of files) draft.append("file", file);
  attachments = [];
  if (chat === "private") context = undefined;
  draw();
  // The timeline is laid out from its end, where the scroll position is 0.
  if (!context) byId("scroller").scrollTop = 0;
  sending = sending.then(async () => {
    if (await post("say", draft)) return;
    toast("error", words.failed);
    input.value = [text, input.value].filter(Boolean).join("\n");
    attachments.unshift(...files);
    draw();
  });
}

composer.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = input.value.trim() && input.value;
  if (!text && attachments.length === 0) return;
  input.value = "";
  send(text);
});
input.addEventListener("keydown", (event) => {
  // Safari ends a composition before the Enter that confirms it, and marks that key with 229.
  const composing = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || composing) return;
  event.preventDefault();
  composer.requestSubmit();
});
input.addEventListener("paste", (event) => {
  if (!event.clipboardData?.files.length) return;
  event.preventDefault();
  add(event.clipboardData.files);
});
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  add(event.dataTransfer.files);
});
attach.addEventListener("change", () => {
  add(attach.files);
  attach.value = "";
  input.focus();
});
mention.title = words.mention;
mention.onclick = () => (mention.ariaPressed = String(mention.ariaPressed !== "true"));
byId("choose").onclick = () => attach.click();
for (const [tool, name] of /** @type {const} */ ([
  [byId("choose"), "attach"],
  [byId("send"), "send"],
])) {
  tool.append(icon(name));
  tool.title = tool.ariaLabel = words[name];
}
byId("prompts").append(
  ...options.prompts.map((prompt) =>
    button({ "data-testid": "prompt" }, () => send(prompt), prompt),
  ),
  button({}, () => send(words.spoken, "audio"), words.voice),
  button({}, () => send(words.conversation, "merge_forward"), words.forwarded),
);
