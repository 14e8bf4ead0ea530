// Small things that several views are made of. A value in a template is always text, never markup.

import { refine } from "./address.js";
import { useAction } from "./api.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact.js";

// As in the daemon, where counting stops.
const MOST_COUNTED = 1000;
const TYPING_MS = 150;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const howMany = (count) => `${count.toLocaleString("en")}${count === MOST_COUNTED ? "+" : ""}`;

/** Say how far off a time is: `5m ago`, `in 3h`. */
export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const units = [["d", 86400], ["h", 3600], ["m", 60]];
  const [unit, size] = units.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return seconds > 5 ? "soon" : "just now";
  const span = `${Math.floor(Math.abs(seconds) / size)}${unit}`;
  return seconds < 0 ? `${span} ago` : `in ${span}`;
}

export function Time({ at, children }) {
  return at && html`<time datetime=${at} title=${new Date(at).toLocaleString()}>${children ?? relative(at)}</time>`;
}

export function Heading({ title, children }) {
  return html`<div class="top"><h1>${title}</h1>${children}</div>`;
}

export function Section({ title, aside, children }) {
  return html`
    <section class="section" aria-label=${title} tabindex="-1">
      <header><h2>${title}</h2>${aside}</header>
      ${children}
    </section>`;
}

/** Show `children(data)` of a `useCall`, or why it cannot be shown, or both if it is out of date. */
export function Loaded({ from: { data, error }, children }) {
  const lead = data ? "This is out of date." : "This could not be loaded.";
  return html`
    ${error && html`<p class="trouble" role="alert">${error.needsSignIn ? "" : lead} ${error.message}</p>`}
    ${!data && !error && html`<p class="empty" aria-busy="true">Loading…</p>`}
    ${data && html`<div class=${error ? "stale" : ""}>${children(data)}</div>`}`;
}

/** A thing in a list. `detail` says in words whatever `tone` says in colour. */
export function Item({ tone = "idle", title, href, detail, note, at, children }) {
  const label = html`<bdi>${title}</bdi>`;
  return html`
    <li class="item ${tone}" tabindex="-1" data-row>
      <div class="what">
        ${href ? html`<a class="title" href=${href} data-opens>${label}</a>` : html`<span class="title">${label}</span>`}
        ${detail && html`<small>${detail}</small>`}
        ${note && html`<p class="note">${note}</p>`}
      </div>
      <${Time} at=${at} />
      <div class="actions">${children}</div>
    </li>`;
}

export function List({ empty, children }) {
  const items = [children].flat(2).filter(Boolean);
  return items.length ? html`<ul class="list">${items}</ul>` : html`<p class="empty">${empty}</p>`;
}

/** A button that calls an operation, after `ask` if that is given. */
export function Act({ name, fields = {}, done, ask, then, children, ...rest }) {
  const [act, busy] = useAction();

  async function press() {
    if (ask && !confirm(ask)) return;
    const result = await act(name, fields, { done });
    if (result) then?.(result);
  }

  // `disabled` would throw the focus out.
  return html`<button type="button" aria-disabled=${busy} onClick=${press} ...${rest}>${children}</button>`;
}

/** Markdown that the daemon has rendered and cleaned. The page's policy would run no script in it. */
export function Prose({ markup, raw, clamped }) {
  if (raw != null) return html`<pre class="raw">${raw}</pre>`;
  return html`<div class="prose ${clamped ? "clamped" : ""}" dangerouslySetInnerHTML=${{ __html: markup }} />`;
}

export function Toggle({ on, set, children }) {
  return html`<button type="button" class="plain" aria-pressed=${on} onClick=${() => set(!on)}>${children}</button>`;
}

/** Keeps `search` in the address equal to what is typed. */
export function Search({ value = "" }) {
  const [text, setText] = useState(value);
  const timer = useRef();
  useLayoutEffect(() => void (timer.current || setText(value)), [value]);
  useEffect(() => () => clearTimeout(timer.current), []);

  function type(typed) {
    setText(typed);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      timer.current = null;
      refine({ search: typed, before: "" });
    }, TYPING_MS);
  }

  return html`
    <input type="search" maxlength="200" placeholder="Search" aria-label="Search" value=${text}
      onInput=${(event) => type(event.target.value)}
      onKeyDown=${(event) => event.key === "Escape" && !event.isComposing && type("")} />`;
}

/** Keeps one value of the address equal to what is chosen. `choices` are pairs of value and label. */
export function Choice({ label, name, value = "", choices }) {
  const all = choices.some(([each]) => each === value) ? choices : [...choices, [value, value]];
  return html`
    <select aria-label=${label} value=${value} onChange=${(event) => refine({ [name]: event.target.value, before: "" })}>
      ${all.map(([each, text]) => html`<option key=${each} value=${each}>${text}</option>`)}
    </select>`;
}
