// Keeps the page up to date in place, so that what is typed, selected or focused stays.
// Without scripts the page reloads itself instead.
const EVERY_MS = 5000;
const NOTICE_MS = 20000;
const live = (page) => [...page.querySelectorAll("[data-live]")];
const ids = (page) => live(page).map((part) => part.id).join();
const identity = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;

function replace(old, fresh, isUrgent) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(old, true);
  if (old.isEqualNode(fresh) || (isSelected && !isUrgent)) return;
  const focused = old.contains(document.activeElement) && identity(document.activeElement);
  old.replaceWith(fresh);
  const controls = [...fresh.querySelectorAll("a, button")];
  controls.find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

async function load() {
  // Not `location.href`, which may hold a login that `fetch` refuses.
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { signal: AbortSignal.timeout(30000) });
  // The style has another nonce, so the browser would report it even in a page that is never shown.
  const text = (await response.text()).replace(/<style[^]*?<\/style>/, "");
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!page.getElementById("offline")) throw new Error("a proxy or a login answered");
  return page;
}

// A part that is replaced between a press and its release would lose the click.
let isPressed = false;
addEventListener("pointerdown", () => (isPressed = true));
for (const end of ["pointerup", "pointercancel", "pointerover"]) addEventListener(end, () => (isPressed = false));

// The title has the health. Once that changes, a selection holds nothing back, and a notice is out of date.
let shownTitle = document.title;
setTimeout(() => document.querySelector("#notice.good")?.remove(), NOTICE_MS);

let isLoading = false;
async function refresh() {
  if (isLoading) return;
  isLoading = true;
  const page = await load().catch(() => null);
  isLoading = false;
  document.getElementById("offline").hidden = page !== null;
  document.title = page?.title ?? "Out of date · elect";
  const isUrgent = page?.title !== shownTitle;
  if (page === null || (isPressed && !isUrgent)) return;
  shownTitle = page.title;
  if (isUrgent) document.querySelector("#notice.good")?.remove();
  // Another kind of page, such as an error, has other parts.
  const parts = ids(page) === ids(document) ? "[data-live]" : "#favicon, main";
  const fresh = page.querySelectorAll(parts);
  document.querySelectorAll(parts).forEach((old, index) => replace(old, fresh[index], isUrgent));
}

setInterval(refresh, EVERY_MS);
// A phone stops the timer while its screen is off.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
