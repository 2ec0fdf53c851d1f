// @ts-check
// The tools behind every gateway: an API, and an MCP server on the official SDK. With a port it
// serves both over HTTP; without, MCP on standard input and output.

const { randomUUID } = require("node:crypto");
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const http = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { z } = require("zod");

/** @param {string} id */
const order = (id) =>
  JSON.stringify({ id, status: "shipped", items: ["机械键盘", "USB-C cable"], phone: "13800138000" });

function tools() {
  const server = new McpServer({ name: "orders", version: "1" });
  const about = { description: "Look up an order", inputSchema: { id: z.string() } };
  server.registerTool("order", about, (/** @type {{id: string}} */ { id }) => ({
    content: [{ type: "text", text: order(id) }],
  }));
  return server;
}

/** @type {Map<unknown, InstanceType<typeof http.StreamableHTTPServerTransport>>} */
const sessions = new Map();

/** @type {import("node:http").RequestListener} */
async function answer(request, response) {
  const [, route, last = ""] = String(request.url).split("/");
  const body = request.method === "POST" ? await json(request) : undefined;
  if (route === "mcp") {
    let session = sessions.get(request.headers["mcp-session-id"]);
    if (!session) {
      const id = randomUUID();
      const options = { sessionIdGenerator: () => id, enableJsonResponse: true };
      sessions.set(id, (session = new http.StreamableHTTPServerTransport(options)));
      await tools().connect(session);
    }
    return session.handleRequest(request, response, body);
  }
  response.setHeader("content-type", "application/json");
  const many = () => Array.from({ length: Number(last) }, (_, at) => order(`A${at}`));
  response.end(route === "many" ? `[${many().join()}]` : order(last));
}

const [port] = process.argv.slice(2);
if (port) {
  createServer(answer).listen(Number(port), "127.0.0.1");
} else {
  tools().connect(new StdioServerTransport());
}
