// @ts-check
// The two chats, kept in step with the stand-in.

import { composeIn, replyTo } from "./composer.js";
import { avatar, button, byId, div, h, icon } from "./dom.js";
import "./guard.js";
import { MessageView, summary } from "./message.js";
import { listen, options } from "./server.js";
import { words } from "./words.js";

/** @import { Chat, Message } from "./server.js" */

/**
 * @param {Chat} chat
 * @param {string} name
 * @param {string} hint What the chat says while it is empty.
 */
function makeChat(chat, name, hint) {
  const preview = div("preview");
  const tab = button(
    { "data-testid": `chat-${chat}` },
    () => show(chat),
    avatar(chat === "group" ? "group" : "bot"),
    div("about", div("name", name), preview),
  );
  byId("chats").append(tab);
  return {
    name,
    tab,
    preview,
    timeline: h("div", { class: "timeline", "data-hint": hint }),
    latest: "",
  };
}

const chats = {
  private: makeChat("private", "larkrein", words.emptyPrivate),
  group: makeChat("group", words.group, words.emptyGroup),
};
/** @type {Map<string, MessageView>} */
const views = new Map();

/** @param {Chat} chat */
function show(chat) {
  const { name, tab, timeline } = chats[chat];
  for (const other of Object.values(chats)) other.tab.ariaCurrent = String(other.tab === tab);
  tab.classList.remove("unread");
  byId("title").textContent = name;
  byId("scroller").replaceChildren(timeline);
  byId("scroller").scrollTop = 0;
  composeIn(chat);
}

/** @param {Message} message */
function add(message) {
  const view = new MessageView(message, views.get(message.quotes ?? ""));
  views.set(message.id, view);
  const chat = chats[message.chat];
  const topic = views.get(message.topic ?? "")?.element.closest(".topic");
  if (topic) {
    topic.lastElementChild?.before(view.element);
  } else if (message.chat === "group") {
    const enter = () => replyTo(message.id, summary(view.message));
    const reply = button({ "data-testid": "reply-in-topic" }, enter, icon("reply"), words.inTopic);
    chat.timeline.append(
      h("section", { class: "topic", "data-testid": "topic" }, view.element, reply),
    );
  } else {
    chat.timeline.append(view.element);
  }
  chat.latest = message.id;
  chat.tab.classList.toggle("unread", chat.tab.ariaCurrent !== "true");
}

/** @param {Message} message */
function receive(message) {
  const known = views.get(message.id);
  if (known) known.update(message);
  else add(message);
  const chat = chats[message.chat];
  if (chat.latest === message.id) chat.preview.textContent = summary(message);
}

/** @param {"connected" | "disconnected" | "ended"} state */
function showStatus(state) {
  byId("status").textContent = words[state];
  byId("status").dataset.connected = String(state === "connected");
}

document.documentElement.lang = { zh: "zh-CN", en: "en" }[options.language];
byId("banner").textContent = options.banner;
show("private");
listen(
  ({ connected, messages }) => {
    messages.forEach(receive);
    showStatus(connected ? "connected" : "disconnected");
  },
  () => showStatus("ended"),
);
