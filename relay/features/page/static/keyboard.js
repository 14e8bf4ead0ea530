// The keys that work in every view, and keeping the focus somewhere when its element goes.

export function listenToKeys() {
  document.onkeydown = (event) => {
    const { key, code, target } = event;
    if (key === "Escape" && !event.isComposing) target.closest("[tabindex='-1']")?.focus({ preventScroll: true });
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select, textarea")) return;
    // By position as well, since a Korean layout puts other letters on those keys.
    const letter = /^[a-z]$/i.test(key) ? key : { KeyJ: "j", KeyK: "k" }[code];
    if (letter === "j" || letter === "k") step(letter === "j" ? 1 : -1);
    if (key === "Enter" && target.matches("[data-row]")) target.querySelector("[data-opens]")?.click();
    if (key === "/") {
      event.preventDefault();
      document.querySelector("[type=search]")?.focus();
    }
  };
}

function step(direction) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  rows[at < 0 ? 0 : at + direction]?.focus();
}

/** A browser would drop the focus to the top of the page. Give it to what held the element. */
export function keepFocus() {
  let path = [];
  document.addEventListener("focusin", (event) => (path = event.composedPath()));
  new MutationObserver(() => {
    if (path[0]?.isConnected !== false || document.activeElement !== document.body) return;
    path.find((each) => each.isConnected && each.matches?.("[tabindex]"))?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
