// @ts-check
// A bot on the official SDK. `node_sdk.rs` talks to it through the stand-in.

const { buffer } = require("node:stream/consumers");
const lark = require("@larksuiteoapi/node-sdk");

const app = {
  appId: String(process.env.FEISHU_APP_ID),
  appSecret: String(process.env.FEISHU_APP_SECRET),
  domain: String(process.env.FEISHU_BASE_URL),
  loggerLevel: lark.LoggerLevel.error,
};
const { im, cardkit } = new lark.Client(app);

/** @param {object} element */
const card = (element) => ({
  schema: "2.0",
  config: { update_multi: true },
  body: { elements: [element] },
});
/** @param {string} content */
const markdown = (content) => card({ tag: "markdown", element_id: "text", content });
/** @param {string} content */
const plain = (content) => ({ tag: "plain_text", content });

const form = card({
  tag: "form",
  name: "form",
  elements: [
    { tag: "input", name: "name", label: plain("Name") },
    {
      tag: "button",
      name: "send",
      text: plain("Send"),
      form_action_type: "submit",
      behaviors: [{ type: "callback", value: { a: "hello" } }],
    },
  ],
});

/**
 * @param {string} chat
 * @param {string} type
 * @param {unknown} content
 */
async function send(chat, type, content) {
  const sent = await im.message.create({
    params: { receive_id_type: "chat_id" },
    data: { receive_id: chat, msg_type: type, content: JSON.stringify(content) },
  });
  return { message_id: String(sent.data?.message_id) };
}

/**
 * Downloads an attachment and sends it back.
 * @param {{message_id: string, chat_id: string, message_type: string, content: string}} message
 */
async function mirror({ message_id, chat_id, message_type: type, content }) {
  const { image_key, file_key = image_key, file_name } = JSON.parse(content);
  const resource = await im.messageResource.get({
    params: { type },
    path: { message_id, file_key },
  });
  const bytes = await buffer(resource.getReadableStream());
  const key = image_key
    ? await im.image.create({ data: { image_type: "message", image: bytes } })
    : await im.file.create({ data: { file_type: "stream", file_name, file: bytes } });
  await send(chat_id, type, key);
}

/** @type {Record<string, (chat: string, user: string) => Promise<unknown>>} */
const commands = {
  fail: () => Promise.reject(new Error("failing, as the test asked")),
  async card(chat, user) {
    const path = await send(chat, "interactive", markdown("preparing"));
    await im.message.patch({ path, data: { content: JSON.stringify(form) } });
    const params = /** @type {const} */ ({ user_id_type: "open_id" });
    await im.message.urgentApp({ path, params, data: { user_id_list: [user] } });
  },
  async stream(chat) {
    const data = JSON.stringify({ ...markdown("…"), config: { streaming_mode: true } });
    const made = await cardkit.v1.card.create({ data: { type: "card_json", data } });
    const card_id = String(made.data?.card_id);
    await send(chat, "interactive", { type: "card", data: { card_id } });
    await cardkit.v1.cardElement.content({
      path: { card_id, element_id: "text" },
      data: { content: "typed out", sequence: 1 },
    });
  },
  async list(chat) {
    const params = { container_id_type: "chat", container_id: chat, page_size: 5 };
    const items = [];
    for await (const page of await im.message.listWithIterator({ params })) {
      items.push(...(page?.items ?? []));
    }
    const first = await im.message.get({ path: { message_id: String(items[0]?.message_id) } });
    const { text } = JSON.parse(String(first.data?.items?.[0]?.body?.content));
    await send(chat, "text", { text: `listed ${items.length}, the first being ${text}` });
  },
};

const eventDispatcher = new lark.EventDispatcher({ loggerLevel: app.loggerLevel }).register({
  "im.message.receive_v1": async ({ message, sender }) => {
    const { text } = JSON.parse(message.content);
    if (message.message_type !== "text") {
      await mirror(message);
    } else if (commands[text]) {
      await commands[text](message.chat_id, String(sender.sender_id?.open_id));
    } else {
      const content = JSON.stringify({ text: `echo ${text}` });
      await im.message.reply({
        path: { message_id: message.message_id },
        data: { msg_type: "text", content, reply_in_thread: true, uuid: message.message_id },
      });
    }
  },
  /** @param {{operator: {open_id: string}, action: {value: {a: string}, form_value: {name: string}}}} tap */
  "card.action.trigger": ({ operator, action }) => ({
    toast: { type: "success", content: `${action.value.a} ${action.form_value.name}` },
    card: { type: "raw", data: markdown(`sent by ${operator.open_id.replace("_", "&#95;")}`) },
  }),
});

new lark.WSClient(app).start({ eventDispatcher });
