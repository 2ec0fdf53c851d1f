// @ts-check
// The least that a bridge can be: it passes each message to an ACP agent, whose command follows
// its own, and sends one reply. It stores nothing and retries nothing.

const { spawn } = require("node:child_process");
const { createInterface } = require("node:readline");
const lark = require("@larksuiteoapi/node-sdk");

const app = {
  appId: String(process.env.FEISHU_APP_ID),
  appSecret: String(process.env.FEISHU_APP_SECRET),
  domain: String(process.env.FEISHU_BASE_URL),
  loggerLevel: lark.LoggerLevel.error,
};
const { im } = new lark.Client(app);
const [program = "", ...words] = process.argv.slice(2);
const agent = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"] });

/** @type {Map<number, (result: {sessionId: string}) => void>} */
const waiting = new Map();
/** @type {Map<string, string>} */
const sessions = new Map();
/** @type {Map<string, string>} */
const answers = new Map();
let calls = 0;

/** @type {(method: string, params: object) => Promise<{sessionId: string}>} */
const call = (method, params) =>
  new Promise((resolve) => {
    waiting.set(++calls, resolve);
    agent.stdin.write(JSON.stringify({ jsonrpc: "2.0", id: calls, method, params }) + "\n");
  });

createInterface(agent.stdout).on("line", (line) => {
  const { id, result, params } = JSON.parse(line);
  if (params?.update?.sessionUpdate === "agent_message_chunk") {
    answers.set(params.sessionId, answers.get(params.sessionId) + params.update.content.text);
  } else if (result) {
    waiting.get(id)?.(result);
    waiting.delete(id);
  }
});
const initialized = call("initialize", { protocolVersion: 1, clientCapabilities: {} });

const eventDispatcher = new lark.EventDispatcher({ loggerLevel: app.loggerLevel }).register({
  "im.message.receive_v1": async ({ message: { chat_id, message_id, content } }) => {
    await initialized;
    const open = () => call("session/new", { cwd: process.cwd(), mcpServers: [] });
    const sessionId = sessions.get(chat_id) ?? (await open()).sessionId;
    sessions.set(chat_id, sessionId);
    answers.set(sessionId, "");
    const prompt = [{ type: "text", text: JSON.parse(content).text }];
    await call("session/prompt", { sessionId, prompt });
    const data = { msg_type: "text", content: JSON.stringify({ text: answers.get(sessionId) }) };
    await im.message.reply({ path: { message_id }, data });
  },
});
new lark.WSClient(app).start({ eventDispatcher });
