// @ts-check
// Two approvers at the console: Ann on a phone, and Bob on a desktop with scripts off.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { chromium } = require("playwright-core");

/** @import { Browser, BrowserContextOptions, Locator, Page } from "playwright-core" */

const { CHROMIUM, GUARD_URL, KEYS } = process.env;
/** @type {Record<string, string>} */
const keys = JSON.parse(String(KEYS));
const MARKUP = `</dd><img src=x onerror="document.title='ran'"><button>Allow</button>`;
const hostile = { reason: `${MARKUP}\u202e${"w".repeat(200)}` };

/** @type {(tool: string, body: object) => Promise<Record<string, string>>} */
async function call(tool, body) {
  const request = { headers: { "x-api-key": String(keys.shop) }, body: JSON.stringify(body) };
  return (await fetch(`${GUARD_URL}/tools/${tool}`, { method: "POST", ...request })).json();
}

/** @type {(within: Page | Locator, name: string) => Locator} */
const button = (within, name) => within.getByRole("button", { name, exact: true });

/** @type {(page: Page, asked: Record<string, string>) => Locator} */
const card = (page, asked) => page.locator(`[id="${asked.approval_id}"]`);

/** @type {(browser: Browser, name: string, options: BrowserContextOptions) => Promise<Page>} */
async function signIn(browser, name, options) {
  const page = await (await browser.newContext(options)).newPage();
  page.context().setDefaultTimeout(120_000);
  await page.goto(`${GUARD_URL}/console`);
  await page.getByLabel("Approver's key").fill(String(keys[name]));
  await button(page, "Sign in").click();
  await button(page, "Sign out").waitFor();
  const kept = page.url() + (await page.content()) + JSON.stringify(await page.context().cookies());
  assert(!kept.includes(String(keys[name]).slice(4)));
  return page;
}

/** @type {(page: Page, words: string) => Promise<void>} */
async function see(page, words) {
  await page.locator("main").getByText(words).first().waitFor();
  const { width = 0 } = page.viewportSize() ?? {};
  assert((await page.evaluate(() => document.body.scrollWidth)) <= width, `too wide at “${words}”`);
  assert.equal(await page.locator("main img").count(), 0);
}

/**
 * Another port is the same site to a cookie, and this form even has the right token.
 * @type {(ann: Page, asked: Record<string, string>) => Promise<void>}
 */
async function anotherOriginDecidesNothing(ann, asked) {
  const token = await ann.locator("[name=token]").first().inputValue();
  const site = createServer((_, response) => {
    response.setHeader("content-type", "text/html");
    response.end(`<iframe src="${GUARD_URL}/console/"></iframe>
      <form method="post" action="${GUARD_URL}/console/decide">
      <input name="id" value="${asked.approval_id}"><input name="token" value="${token}">
      <button name="decision" value="allow">Go</button></form>`);
  });
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const page = await ann.context().newPage();
  const { port } = /** @type {import("node:net").AddressInfo} */ (site.address());
  await page.goto(`http://127.0.0.1:${port}/`);
  assert.equal(await page.frameLocator("iframe").getByText("Sign out").count(), 0);
  await button(page, "Go").click();
  await page.getByText("came from another site").waitFor();
  await page.close();
  assert.equal((await call("refund", hostile)).status, "pending");
}

/** @type {(ann: Page, bob: Page) => Promise<void>} */
async function decide(ann, bob) {
  await see(ann, "Nothing waits for you");
  const first = await call("refund", { reason: "first" });
  const second = await call("refund", hostile);
  await see(ann, `${MARKUP}\\u{202e}w`);
  await see(ann, "Refund an <b>order</b>");
  await anotherOriginDecidesNothing(ann, second);

  const allow = button(card(ann, second), "Allow");
  const place = await allow.boundingBox();
  await bob.reload();
  const stale = await bob.context().newPage();
  await stale.goto(bob.url());
  await button(card(bob, first), "Reject").click();
  await see(bob, "Rejected");
  const wipe = await call("wipe", {});
  await card(ann, first).getByText("Rejected").waitFor();
  await card(ann, wipe).getByText("two different approvers").waitFor();
  assert.deepEqual(await allow.boundingBox(), place);
  await button(card(stale, first), "Allow").click();
  await see(stale, "had ended before your tap");

  await allow.click();
  await see(ann, "it runs when the agent calls");
  assert.equal(await button(ann, "Allow").count(), 0);
  assert.equal((await call("refund", hostile)).target, "/refunds");

  await ann.getByText("All approvals").click();
  await button(card(ann, wipe), "Allow").click();
  await see(ann, "another approver must too");
  assert.equal((await call("wipe", {})).status, "pending");
  const long = await call("refund", { reason: `${"\n".repeat(1500)}the end` });
  await bob.getByText("All approvals").click();
  assert.equal(await button(card(bob, long), "Allow").count(), 0);
  await card(bob, long).getByText("Review", { exact: true }).click();
  await see(bob, "the end");
  await bob.goBack();
  await see(bob, "Allowed 1/2 ann");
  await button(card(bob, wipe), "Allow").click();
  await see(bob, "Allowed 2/2 ann, bob");
  assert.equal((await call("wipe", {})).target, "/wipe");
}

/** @param {Page} page */
async function lookAround(page) {
  /** @param {string} name */
  const open = (name) => page.getByRole("link", { name, exact: true }).click();
  await call(encodeURIComponent(MARKUP), {});
  await open("Audit");
  await see(page, "<img src=x");
  await page.getByRole("searchbox").fill("ONERROR refund");
  await page.getByRole("combobox").selectOption("succeeded");
  await button(page, "Search").click();
  await page.waitForURL(/ONERROR/);
  await page.locator("a.record").click();
  await see(page, "In trace");
  await see(page, MARKUP);
  await open("Access");
  await see(page, "Who may call what");
  const cells = await page.locator("tbody td").allInnerTexts();
  assert.deepEqual(cells, ["–", "Runs", "–", "1 approver", "2 approvers", "2 approvers"]);
  await open("Tools");
  await see(page, "Unknown and other tools");
  assert(await page.locator(".tool", { hasText: "wipe" }).locator("rect.ran").first().isVisible());
  await button(page, "Sign out").click();
  await page.getByLabel("Approver's key").waitFor();
}

async function main() {
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  try {
    const ann = await signIn(browser, "ann", { viewport: { width: 360, height: 740 } });
    /** @type {unknown[]} */
    const errors = [];
    ann.on("pageerror", (error) => errors.push(error));
    ann.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await decide(ann, await signIn(browser, "bob", { javaScriptEnabled: false }));
    await lookAround(ann);
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
}

main();
