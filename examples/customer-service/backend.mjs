// @ts-check
// A small shop with made-up data. It trusts whoever has its key, as internal APIs tend to.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @typedef {Record<string, string | number>} Row */

const key = readFileSync("state/shop_key", "utf8").trim();

/** @type {Record<string, {id: string, rows: Row[]}>} A row is found by its `id` column. */
const tables = JSON.parse(readFileSync("shop.json", "utf8"));

/**
 * @param {string} method
 * @param {URL} url
 * @param {Row} body
 * @returns {unknown} Nothing if there is no such thing.
 */
function answer(method, url, body) {
  const [, name = "", id] = url.pathname.split("/");
  const { id: idColumn = "", rows = [] } = tables[name] ?? {};
  const row = rows.find((row) => String(row[idColumn]) === id);
  if (name === "exports") return tables.customers?.rows;
  if (method === "POST") return rows[rows.push({ refund_id: `R${rows.length + 1}`, ...body, status: "open" }) - 1];
  if (method === "PATCH") return row && Object.assign(row, body);
  if (method === "DELETE") return row && Object.assign(row, { status: "cancelled" });
  if (id) return row;
  const { limit, query = "", ...wanted } = Object.fromEntries(url.searchParams);
  return rows
    .filter((row) => Object.entries(wanted).every(([column, value]) => row[column] === value))
    .filter((row) => JSON.stringify(row).toLowerCase().includes(query.toLowerCase()))
    .slice(0, Number(limit ?? Infinity));
}

createServer(async (request, response) => {
  const isTrusted = request.headers.authorization === `Bearer ${key}`;
  const body = JSON.parse((isTrusted && (await text(request))) || "{}");
  const found = isTrusted && answer(request.method ?? "", new URL(request.url ?? "", "http://shop"), body);
  response.writeHead(found ? 200 : isTrusted ? 404 : 401, { "content-type": "application/json" });
  response.end(JSON.stringify(found || { error: isTrusted ? "not found" : "wrong key" }));
}).listen(7311, "127.0.0.1");
