// @ts-check
// Draws one message, and keeps it up to date.

import { drawCard } from "./card.js";
import { replyTo } from "./composer.js";
import { avatar, button, div, h, icon, link, picture, toast } from "./dom.js";
import { markdown } from "./markdown.js";
import { mediaUrl, options, post } from "./server.js";
import { words } from "./words.js";

/** @import { Message, Part } from "./server.js" */

const clock = new Intl.DateTimeFormat(options.language, { timeStyle: "short", hourCycle: "h23" });
/** @type {Record<string, string | undefined>} */
const labels = { audio: words.voice, merge_forward: words.forwarded };

/**
 * One line that stands for the message.
 * @param {Message} message
 */
export function summary({ fromBot, kind, recalled, preview }) {
  const line = recalled ? words.recalled : preview.trim() || labels[kind] || words.picture;
  return `${fromBot ? "larkrein" : words.you}: ${line}`;
}

export class MessageView {
  /** @type {Message} */
  message;
  /** @type {MessageView[]} */
  #replies = [];
  #urgent = h("span", { class: "urgent", "data-testid": "urgent" }, icon("bolt"), words.urgent);
  #quoted = h("div", { class: "quoted", "data-testid": "quoted" });
  #content = div("content");
  #actions = div("actions");

  /**
   * @param {Message} message
   * @param {MessageView | undefined} quoted
   */
  constructor(message, quoted) {
    this.message = message;
    if (quoted) quoted.#replies.push(this);
    this.#quoted.hidden = !quoted;
    this.#quoted.textContent = quoted ? summary(quoted.message) : "";

    const { id, fromBot, kind, time } = message;
    const byline = div(
      "byline",
      fromBot ? "larkrein" : words.you,
      fromBot && h("span", { class: "badge" }, words.bot),
      h("time", {}, clock.format(time)),
      this.#urgent,
      this.#actions,
    );
    const sender = fromBot ? "bot" : "user";
    this.element = h(
      "article",
      { "data-testid": "message", "data-id": id, "data-kind": kind, "data-sender": sender },
      avatar(fromBot ? "bot" : "person"),
      div("said", byline, this.#quoted, this.#content),
    );
    if (message.chat === "private")
      this.#action("quote", "reply", () => replyTo(id, summary(this.message)));
    if (!fromBot) {
      this.#action(
        "recall",
        "recall",
        async () => (await post("recall", { id })) ?? toast("error", words.failed),
      );
    }
    this.#urgent.hidden = !message.urgent;
    this.#draw();
  }

  /** @param {Message} message */
  update(message) {
    const before = this.message;
    this.message = message;
    this.#urgent.hidden = !message.urgent;
    // Drawing again would empty a half-filled form.
    if (message.version === before.version && message.recalled === before.recalled) return;
    this.#draw();
    for (const reply of this.#replies) reply.#quoted.textContent = summary(message);
  }

  /**
   * @param {string} testId
   * @param {"reply" | "recall"} name
   * @param {() => unknown} onClick
   */
  #action(testId, name, onClick) {
    const attributes = { "data-testid": testId, title: words[name], "aria-label": words[name] };
    this.#actions.append(button(attributes, onClick, icon(name)));
  }

  #draw() {
    const panels = () => [...this.#content.querySelectorAll("details")];
    const opened = panels().map((panel) => panel.open);
    this.#content.replaceChildren(content(this.message));
    panels().forEach((panel, index) => (panel.open ||= opened[index] ?? false));
    this.#actions.hidden = this.message.recalled;
  }
}

/** @param {Message} message */
function content({ id, kind, content, text, size, recalled }) {
  if (recalled) return div("recalled", words.recalled);
  switch (kind) {
    case "interactive":
      return drawCard(id, content);
    case "image":
      return picture(content.image_key);
    case "file":
      return file(content, size);
    case "post":
      return div(
        "bubble",
        content.title && h("h3", {}, content.title),
        ...content.content.map(postLine),
      );
    default:
      return div("bubble", text || labels[kind] || `[${kind}]`);
  }
}

/**
 * @param {Part} content
 * @param {number} bytes
 */
function file({ file_key: key, file_name: name }, bytes) {
  const power = Math.min(2, Math.floor(Math.log2(bytes || 1) / 10));
  const size = `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KB", "MB"][power]}`;
  return h(
    "a",
    { class: "file", href: mediaUrl(key), download: name, "data-testid": "file" },
    icon("file"),
    h("span", {}, name, h("small", {}, size)),
  );
}

/** @param {Part[]} parts */
const postLine = (parts) => div("post-line", ...parts.map(postPart));

/** @param {Part} part */
function postPart(part) {
  switch (part.tag) {
    case "md":
      return markdown(part.tokens ?? []);
    case "a":
      return link(part.href, part.text);
    case "at":
      return h("span", { class: "at" }, `@${part.user_name ?? words.you} `);
    case "img":
      return picture(part.image_key);
    case "code_block":
      return div("code", h("pre", {}, part.text));
    case "hr":
      return h("hr");
    default:
      return h("span", { "data-style": part.style?.join(" ") }, part.text);
  }
}
