// @ts-check
// A person at the chat page. `page.rs` plays the bot.

const assert = require("node:assert/strict");
const { text } = require("node:stream/consumers");
const { chromium } = require("playwright-core");

/** @import { Page } from "playwright-core" */

/** @type {(page: Page, prompt: string) => Promise<import("playwright-core").Locator>} */
async function suggest(page, prompt) {
  await page.getByTestId("prompt").getByText(prompt).click();
  const quoted = page.getByTestId("quoted").getByText(prompt);
  return page.getByTestId("message").filter({ has: quoted });
}

/** @type {(page: Page, words: string) => Promise<void>} */
async function say(page, words) {
  await page.getByTestId("input").fill(words);
  await page.getByTestId("input").press("Enter");
}

/** @type {(page: Page, words: string) => Promise<void>} */
const botSays = (page, words) => page.locator("[data-sender=bot]").getByText(words).waitFor();

/** @param {HTMLImageElement} image */
const decode = (image) => image.decode();

/** @param {Page} page */
async function readCards(page) {
  const answer = await suggest(page, "answer");
  await answer.getByText("<b>tags</b>").waitFor();
  assert.equal(await answer.locator(".markdown img").count(), 0);
  assert.deepEqual(await answer.getByRole("link").allTextContents(), ["the guide"]);
  assert.equal(await answer.getByText("six").isVisible(), false);
  await answer.getByText("›").click();
  await answer.getByText("six").waitFor();

  const stream = await suggest(page, "stream");
  await stream.locator("[data-streaming]").getByText("Typing on").waitFor();
}

/** @param {Page} page */
async function tapCards(page) {
  const approval = await suggest(page, "approval");
  await approval.getByTestId("urgent").waitFor();
  await approval.getByText("Details").click();
  await approval.getByText("+ new").waitFor();
  for (const choice of ["confirm-cancel", "confirm-ok"]) {
    await approval.getByTestId("card-button").getByText("Allow once").click();
    await page.getByTestId(choice).click();
  }
  await page.getByTestId("toast").getByText("Received").waitFor();
  const allowed = JSON.parse(await approval.getByText('{"').innerText());
  assert.deepEqual(allowed, { tag: "button", value: { a: "allow", id: "ap_17" } });

  const form = await suggest(page, "form");
  await form.getByRole("textbox").fill("第一行\nsecond");
  await form.getByLabel("web").check();
  await form.getByLabel("Remember this").check();
  await form.getByTestId("card-button").click();
  await page.locator("[data-testid=toast][data-kind=warning]").waitFor();
  await form.getByRole("combobox").selectOption("deep");
  await form.getByTestId("card-button").click();
  const { name, form_value } = JSON.parse(await form.getByText('{"').innerText());
  assert.equal(name, "submit_q_3");
  assert.deepEqual(form_value, {
    reason: "第一行\nsecond",
    model: "deep",
    targets: ["web"],
    remember: true,
  });
}

/** @param {Page} page */
async function write(page) {
  const input = page.getByTestId("input");
  await input.fill("<i>你好");
  await input.dispatchEvent("keydown", { key: "Enter", isComposing: true });
  await input.press("Shift+Enter");
  await input.pressSequentially("two");
  await input.press("Enter");
  await botSays(page, String.raw`text "<i>你好\ntwo" +0 under nothing`);

  const mine = page.locator("[data-sender=user]").last();
  await mine.getByTestId("quote").click();
  await say(page, "this one");
  await botSays(page, 'text "this one" +0 under <i>你好');
  await mine.getByTestId("recall").click();
  await page.getByText("this one", { exact: true }).waitFor({ state: "detached" });
}

/** @param {Page} page */
async function attach(page) {
  const buffer = await page.getByTestId("prompt").first().screenshot();
  const notes = { name: "笔记.txt", mimeType: "text/plain", buffer: Buffer.from("notes") };
  await page.getByTestId("attach").setInputFiles(notes);
  await page.getByTestId("input").evaluate(
    (element, bytes) => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([new Uint8Array(bytes)], "shot.png", { type: "image/png" }));
      element.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    },
    [...buffer],
  );
  await say(page, "look");
  await botSays(page, 'file "笔记.txt" +1');
  await botSays(page, String.raw`post "look\n" +1`);
  await page.getByTestId("picture").evaluate(decode);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByTestId("file").click(),
  ]);
  assert.equal(await text(await download.createReadStream()), "notes");

  await page
    .getByTestId("attach")
    .setInputFiles({ name: "shot.png", mimeType: "image/png", buffer });
  await page.getByTestId("send").click();
  await page.getByAltText("your picture").evaluate(decode);
  const [opened] = await Promise.all([
    page.context().waitForEvent("page"),
    page.getByTestId("card-button").getByText("Open").click(),
  ]);
  await opened.waitForURL(/media\/img_/);
  await opened.close();
}

/** @param {Page} page */
async function useTopics(page) {
  await page.getByTestId("chat-group").click();
  await say(page, "first");
  await page.getByTestId("mention").click();
  await say(page, "second");
  await botSays(page, 'text "second" +0 under nothing');
  const topic = page.getByTestId("topic").first();
  await topic.getByTestId("reply-in-topic").click();
  await say(page, "more");
  await topic.getByText('text "more" +0 under @larkrein first').waitFor();

  await page.reload();
  await page.getByTestId("chat-group").click();
  await topic.getByTestId("message").nth(3).waitFor();
  assert.equal(await page.getByTestId("topic").count(), 2);
}

async function main() {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
  try {
    const page = await browser.newPage({
      viewport: { width: Number(process.env.WIDTH), height: 800 },
    });
    page.setDefaultTimeout(120_000);
    /** @type {unknown[]} */
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.goto(String(process.env.PAGE_URL));
    await page.locator("[data-testid=status][data-connected=true]").waitFor();
    assert.match(await page.getByTestId("banner").innerText(), /<b>bot<\/b>/);
    for (const step of [readCards, tapCards, write, attach, useTopics]) {
      await step(page);
      const overflow = await page
        .locator("main")
        .evaluate((main) => main.scrollWidth - main.clientWidth);
      assert.equal(overflow, 0, `${step.name} made the chat scroll sideways`);
    }
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
}

main();
