// @ts-check
// Puts each tool call of dsh to larkrein's gate. Whatever goes wrong denies the call.
// larkrein writes this file at every start, so edits do not last.
import { randomUUID } from "node:crypto";
import { connect } from "node:net";
import { createInterface } from "node:readline";

/** The gate sends an empty line every few seconds while a person decides. */
const SILENCE_MS = 30_000;

/**
 * @typedef {{ id: string, cwd?: string, origin?: string, parentSession?: string }} Header
 * @typedef {{ session: { header: Header } }} Agent
 * @typedef {{ agent?: Agent, callId: string, name: string, arguments: unknown, signal?: AbortSignal }} Call
 * @typedef {{ verdict: string, reason?: string }} Clearance
 * @typedef {{ on(event: string, listener: (...args: any[]) => unknown, options?: { prepend: boolean }): void }} Context
 * @typedef {{ root: string, task: string, approved: Set<string> }} Turn
 */

export const inject = ["tools"];

/**
 * @param {string} path
 * @param {object} request
 * @param {AbortSignal | undefined} signal Closes the connection, which withdraws the request.
 * @returns {Promise<Clearance>}
 */
async function ask(path, request, signal) {
  const socket = connect({ path, signal });
  try {
    const line = await new Promise((resolve, reject) => {
      socket.setTimeout(SILENCE_MS, () => reject(new Error("it is silent")));
      socket.on("error", reject).on("close", () => reject(new Error("it hung up")));
      createInterface(socket)
        .on("error", reject)
        .on("line", (text) => text && resolve(text));
      socket.write(`${JSON.stringify(request, wellFormed)}\n`);
    });
    return JSON.parse(line);
  } finally {
    socket.destroy();
  }
}

/**
 * Half a surrogate pair is no valid JSON to the gate, and reaches the system as U+FFFD too.
 * @param {string} _name
 * @param {unknown} value
 */
function wellFormed(_name, value) {
  return typeof value === "string" ? Buffer.from(value).toString() : value;
}

/**
 * @param {Context} ctx
 * @param {{ socket: string, agent: string }} config
 */
export function apply(ctx, config) {
  /** @type {Map<string, Turn>} The open turn of each session. */
  const turns = new Map();

  ctx.on("session/event", (/** @type {{ header: Header }} */ { header }, /** @type {{ type: string }} */ { type }) => {
    if (type === "turn/end") turns.delete(header.id);
    if (type !== "turn/start") return;
    // A subagent works for the task that started it. dsh's own turn numbers can repeat after a crash.
    const parent = header.origin === "subagent" ? header.parentSession : undefined;
    const { root, task } = turns.get(parent ?? "") ?? { root: parent ?? header.id, task: randomUUID() };
    turns.set(header.id, { root, task, approved: new Set() });
  });

  /** @type {(call: Call, next: () => unknown) => Promise<unknown>} */
  const gate = async (call, next) => {
    try {
      const header = call.agent?.session.header;
      const turn = turns.get(header?.id ?? "");
      const cwd = header?.cwd ?? process.cwd();
      // The model chooses call ids, and may use one again.
      turn?.approved.delete(call.callId);
      const request = {
        agent: config.agent,
        session: turn?.root ?? header?.id ?? "",
        task: turn?.task ?? "",
        project: cwd,
        cwd,
        tool: call.name,
        input: call.arguments ?? null,
        stage: "before",
      };
      const { verdict, reason } = await ask(config.socket, request, call.signal);
      if (verdict === "approved") turn?.approved.add(call.callId);
      else if (verdict !== "pass") return { kind: "deny", reason };
    } catch (error) {
      const cause = error instanceof Error ? error.message : error;
      return {
        kind: "deny",
        reason: `larkrein blocked this call, because its gate does not answer (${cause}). Tell the user to start larkrein, or else to run \`larkrein hook uninstall dsh\` and restart dsh.`,
      };
    }
    return next();
  };

  /** @type {(request: { agent?: Agent, callId: string }, next: () => unknown) => unknown} */
  const spareSecondPrompt = ({ agent, callId }, next) =>
    turns.get(agent?.session.header.id ?? "")?.approved.delete(callId) ? "allowed-once" : next();

  ctx.on("tools/pre-execute", gate, { prepend: true });
  ctx.on("approval/request", spareSecondPrompt, { prepend: true });
}
