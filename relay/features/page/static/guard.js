// The one guard against a double action, and against a click on a button that has just slid there.
//
// A button that acts has `data-acts`, which says on what. It takes a click only once it has stood
// still for a moment, and for as long after any action, nothing takes one.

const SETTLING_MS = 500;
// A shift of less than about this many pixels is no move.
const GRID = 12;

let actedAt = -Infinity;
let standing = new Map();
let timer;

const isQuiet = () => performance.now() - actedAt < SETTLING_MS;

/** Return whether an action may begin, and if so count it as begun. */
export function admit() {
  if (isQuiet()) return false;
  actedAt = performance.now();
  review();
  return true;
}

/** A button has stayed where it was if it has done so on the screen, or in the scrolled page. */
function review() {
  const [now, before] = [performance.now(), standing];
  const buttons = [...document.querySelectorAll("[data-acts]")].map((each) => [each, each.getBoundingClientRect()]);
  let waits = false;
  standing = new Map();
  for (const [button, { left, top }] of buttons) {
    const places = [top, top + scrollY].map((y, frame) => [button.dataset.acts, frame, Math.round(left / GRID), Math.round(y / GRID)].join());
    const since = Math.min(...places.map((place) => before.get(place) ?? now));
    places.forEach((place) => standing.set(place, since));
    const isEarly = isQuiet() || now - since < SETTLING_MS;
    button.setAttribute("aria-disabled", isEarly || button.hasAttribute("data-busy"));
    waits ||= isEarly;
  }
  clearTimeout(timer);
  if (waits) timer = setTimeout(review, SETTLING_MS / 5);
}

export function guardClicks() {
  new MutationObserver(review).observe(document.body, { childList: true, characterData: true, subtree: true, attributeFilter: ["data-acts", "data-busy"] });
  let last = { timeStamp: -Infinity };
  document.addEventListener("click", (event) => {
    // `detail` counts a mouse's clicks in a row, and not always taps. The keyboard's is 0, and it cannot miss its button.
    if (!event.detail) return;
    const isNear = Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < 2 * GRID;
    const isRepeat = event.detail > 1 || (isNear && event.timeStamp - last.timeStamp < SETTLING_MS);
    last = event;
    if (!(isQuiet() || event.target.closest(isRepeat ? "button, a" : "[aria-disabled=true]"))) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}
