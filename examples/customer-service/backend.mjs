// @ts-check
// A small shop with made-up data. It trusts whoever has its key, as internal APIs tend to.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @typedef {Record<string, string | number>} Row */

const key = readFileSync("state/shop_key", "utf8").trim();

/** @type {Record<string, Row[]>} Each table's first column is its id. */
const tables = {
  customers: [{ customer_id: "C1001", name: "李雷", phone: "13800138000", id_number: "11010519491231002X" }],
  orders: [
    { order_id: "A100001", customer_id: "C1001", item: "电热水壶", total: 199, note: "到了打13800138000" },
    { order_id: "A100002", customer_id: "C1001", item: "显示器", total: 2499, card: "6222020000000000000" },
  ],
  shipments: [{ order_id: "A100001", status: "out for delivery", address: "北京市朝阳区幸福路 1 号" }],
  couriers: [{ order_id: "A100001", name: "韩梅梅", phone: "13900139000" }],
  articles: [{ article_id: 1, title: "Returns", text: "Goods can be returned within seven days." }],
  refunds: [],
};

/**
 * @param {string} method
 * @param {URL} url
 * @param {Row} body
 * @returns {unknown} Nothing if there is no such thing.
 */
function answer(method, url, body) {
  const [, name = "", id] = url.pathname.split("/");
  const rows = tables[name] ?? [];
  const row = rows.find((row) => String(Object.values(row)[0]) === id);
  if (name === "exports") return tables.customers;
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
