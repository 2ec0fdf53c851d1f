// @ts-check
// Keeps the approvals on a page up to date. Nothing that is shown ever moves: a new approval goes
// below the others, and one that has ended keeps its place and its height.

export {};

const PAUSE_MS = 3000;
const MOST_CARDS = 200;

/** @param {string} address */
async function load(address) {
  const response = await fetch(address);
  // The session has ended, and the reload asks for the key.
  if (response.redirected) location.reload();
  if (response.redirected || response.status >= 500) throw new Error("no page");
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** @type {(card: Element, page: Document) => Promise<void>} */
async function update(card, page) {
  const fresh = page.getElementById(card.id) ?? (await load(`approval?id=${card.id}`));
  const [shown, footer] = [card.querySelector("footer"), fresh.querySelector("footer")];
  if (!shown || !footer || shown.textContent === footer.textContent) return;
  footer.style.height = `${shown.getBoundingClientRect().height}px`;
  shown.replaceWith(footer);
}

/** @param {Element} list */
async function refresh(list) {
  const page = await load(location.href);
  for (const card of list.querySelectorAll(".approval:has(footer[data-open])")) {
    await update(card, page);
  }
  for (const card of page.querySelectorAll(".approval")) {
    if (document.getElementById(card.id) || list.children.length >= MOST_CARDS) continue;
    list.querySelector(".empty")?.remove();
    list.append(card);
  }
  document.title = page.title;
  const count = page.getElementById("count");
  if (count) document.getElementById("count")?.replaceWith(count);
}

const [list, offline] = ["approvals", "offline"].map((id) => document.getElementById(id));
while (list && offline) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  offline.hidden = await refresh(list).then(
    () => true,
    () => false,
  );
}
