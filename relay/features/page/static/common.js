// What every view needs: elements, requests and times.

export const $ = (selector) => document.querySelector(selector);

/** Make an element. A string among the children is always text, never markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** Call the daemon, and return its JSON. It throws an Error whose message is fit to show. */
export async function call(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(45_000) }).catch(() => {
    throw new Error("The daemon does not answer.");
  });
  if (response.status === 401) {
    throw Object.assign(new Error("Signed out. Run “relay web” for a new link."), { signedOut: true });
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Show a problem above the view. With no argument, clear it. */
export function trouble(error) {
  $("#trouble").hidden = !error;
  $("#trouble").textContent = error?.message ?? "";
}

/** Return a query string without the empty values. */
export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

/** Return the address of a view, such as `#timeline?topic=deploys`. */
export function address(view, values = {}) {
  return `#${[view, query(values)].filter(Boolean).join("?")}`;
}

/** Say how far off a time is: `5m ago`, `in 3h`. */
export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const units = [["d", 86400], ["h", 3600], ["m", 60]];
  const [unit, size] = units.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return "now";
  const span = `${Math.floor(Math.abs(seconds) / size)}${unit}`;
  return seconds < 0 ? `${span} ago` : `in ${span}`;
}

/** Make a `<time>` that shows the whole date when it is pointed at. */
export function timeOf(time, text) {
  return make("time", { dateTime: time, title: new Date(time).toLocaleString() }, text);
}
