// @ts-check
// A newcomer at the page of `larkrein demo`. Set SCREENSHOTS to a folder to see each step.

const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

/** @import { Locator, Page } from "playwright-core" */

const { CHROMIUM, CONSOLE_KEY, PAGE_LANGUAGE, PAGE_URL, REAL_AGENT, SCREENSHOTS, WIDTH } =
  process.env;

/** @type {(zh: string, en: string) => string} */
const pick = (zh, en) => (PAGE_LANGUAGE === "zh" ? zh : en);

/** @type {(page: Page, words: string) => Locator} */
const fromBot = (page, words) => page.locator("[data-sender=bot]").getByText(words).last();

/** @type {(page: Page, prompt: string) => Promise<void>} */
const suggest = (page, prompt) => page.getByTestId("prompt").getByText(prompt).click();

/** @type {(page: Page, label: string) => Promise<void>} */
const press = (page, label) =>
  page.getByTestId("card-button").getByText(label, { exact: true }).last().click();

let looks = 0;

/**
 * Waits for the bot's words, and checks that the chat still fits its width.
 * @type {(page: Page, words: string) => Promise<void>}
 */
async function see(page, words) {
  await fromBot(page, words).scrollIntoViewIfNeeded();
  const overflow = await page
    .locator("main")
    .evaluate((main) => main.scrollWidth - main.clientWidth);
  assert.equal(overflow, 0, `the chat scrolls sideways at “${words}”`);
  if (SCREENSHOTS) {
    await page.screenshot({ path: `${SCREENSHOTS}/${PAGE_LANGUAGE}-${++looks}.png` });
  }
}

/** @param {Page} page */
async function fixTheBugAndUndoIt(page) {
  await suggest(page, pick("修复失败的检查", "Fix the failing check"));
  await see(page, pick("需要你批准", "Approval needed"));
  await press(page, pick("允许", "Allow"));
  await see(page, pick("全部通过", "The check passes"));
  await press(page, pick("查看改动", "Diff"));
  await see(page, "@@");
  await press(page, pick("撤销", "Undo"));
  await see(page, pick("撤销这些改动？", "Undo these changes?"));
  await press(page, pick("确认", "Confirm"));
  await see(page, pick("已恢复：", "Put back:"));
  await suggest(page, pick("运行检查", "Run the check"));
  await press(page, pick("允许", "Allow"));
  await see(page, pick("没有通过", "The check fails"));
}

/** @param {Page} page */
async function stopATaskWithOneQueued(page) {
  await suggest(page, pick("盯着文件两分钟", "Watch the files for two minutes"));
  await see(page, pick("每三秒读一次", "every three seconds"));
  await page.getByTestId("input").fill(pick("介绍一下这个项目", "Explain this project"));
  await page.getByTestId("send").click();
  await see(page, pick("排队中", "Queued"));
  await press(page, pick("停止", "Stop"));
  await fromBot(page, pick("已停止", "Stopped")).waitFor();
  await see(page, pick("茶铺的收银脚本", "the till of a tea shop"));
}

/** @param {Page} page */
async function walkTheMenus(page) {
  await suggest(page, "/help");
  await see(page, "/release");
  await press(page, pick("会话列表", "Sessions"));
  await press(page, "sample (1)");
  await see(page, "✓ 1.");
  await press(page, pick("模型", "Model"));
  await press(page, "scripted (2)");
  await see(page, pick("选择模型", "Pick a model"));
  await press(page, "✓ swift");
  await press(page, "high");
  await see(page, pick("本会话已改用", "This session now uses"));
  await press(page, pick("状态", "Status"));
  await see(page, pick("飞书：已连接", "Feishu: connected"));
  await suggest(page, pick("写一份很长的价目表", "Write a long price list"));
  await see(page, pick("价目表到此结束", "That is the whole list"));
}

/** @param {Page} page */
async function decideARefundOnEachSide(page) {
  await page.getByTestId("refund").click();
  await see(page, pick("水壶漏水", "The kettle leaks"));
  const [desk] = await Promise.all([
    page.context().waitForEvent("page"),
    page.getByTestId("console").click(),
  ]);
  await desk.locator("[name=key]").fill(String(CONSOLE_KEY));
  await desk.keyboard.press("Enter");
  await desk.getByRole("button", { name: pick("允许", "Allow") }).click();
  await page.getByTestId("toast").getByText("R1").waitFor();
  await page.getByTestId("card-button").getByText(pick("拒绝", "Reject")).waitFor({ state: "detached" });

  await desk.getByText(pick("全部待审批", "All approvals")).click();
  await page.getByTestId("refund").click();
  await desk.getByText(pick("等待你决定", "Waiting for you")).waitFor();
  await press(page, pick("拒绝", "Reject"));
  await desk.getByText(pick("已拒绝", "Rejected")).waitFor();
  await desk.getByRole("link", { name: pick("工具", "Tools") }).click();
  await desk.getByText("change_address").waitFor();
  await desk.close();
}

/** @param {Page} page */
async function greetTheAgent(page) {
  await page.getByTestId("banner").getByText("are real").waitFor();
  await page.getByTestId("input").fill("hello");
  await page.getByTestId("send").click();
  await see(page, "echo: hello");
}

async function main() {
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  try {
    const page = await browser.newPage({ viewport: { width: Number(WIDTH), height: 800 } });
    page.context().setDefaultTimeout(120_000);
    /** @type {unknown[]} */
    const errors = [];
    page.on("pageerror", (error) => errors.push(error));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.goto(String(PAGE_URL));
    await page.locator("[data-testid=status][data-connected=true]").waitFor();
    await page.getByTestId("banner").getByText(pick("飞书的替身", "stand-in for Feishu")).waitFor();
    try {
      const tour = [
        decideARefundOnEachSide,
        fixTheBugAndUndoIt,
        stopATaskWithOneQueued,
        walkTheMenus,
      ];
      for (const step of REAL_AGENT ? [greetTheAgent] : tour) {
        await step(page);
      }
    } catch (error) {
      console.error(await page.locator("main").innerText());
      throw error;
    }
    assert.deepEqual(errors, []);
  } finally {
    await browser.close();
  }
}

main();
