// @ts-check
// The way into the guard's half of the demo, if there is one.

import { button, byId, h, toast } from "./dom.js";
import { options, post } from "./server.js";
import { words } from "./words.js";

/** The call lasts until someone decides, on the card or in the console. */
async function askForARefund() {
  refund.toggleAttribute("disabled", true);
  refund.textContent = words.refundWaits;
  const answer = await (await post("refund", { reason: words.refundReason }))?.json();
  if (answer?.refund_id) toast("success", `${words.refunded} ${answer.refund_id}`);
  else toast("error", answer ? `${words.notRefunded} ${answer.reason}` : words.failed);
  refund.toggleAttribute("disabled", false);
  refund.textContent = words.refund;
}

const refund = button({ "data-testid": "refund" }, askForARefund, words.refund);
if (options.console) {
  const link = { href: options.console, target: "_blank", "data-testid": "console" };
  byId("guard").append(h("span", {}, words.guard), refund, h("a", link, words.console));
}
