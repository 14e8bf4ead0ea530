// Small things that several views are made of. A value in a template is always text, never markup.

import { refine } from "./address.js";
import { useAction } from "./api.js";
import { useDraft } from "./drafts.js";
import { dated, number, relative, t } from "./language.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact.js";

// As in the daemon, where counting stops.
const MOST_COUNTED = 1000;
const TYPING_MS = 150;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const howMany = (count) => `${number(count)}${count === MOST_COUNTED ? "+" : ""}`;

export function Time({ at, children }) {
  return at && html`<time datetime=${at} title=${dated(at)}>${children ?? relative(at)}</time>`;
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
  const lead = data ? t("This is out of date.") : t("This could not be loaded.");
  return html`
    ${error && html`<p class="trouble" role="alert">${error.needsSignIn ? "" : lead} ${error.message}</p>`}
    ${!data && !error && html`<p class="empty" aria-busy="true">${t("Loading…")}</p>`}
    ${data && html`<div class=${error ? "stale" : ""}>${children(data)}</div>`}`;
}

/** A thing in a list. `detail` says in words whatever `tone` says in colour. */
export function Item({ id, tone = "idle", title, href, detail, note, at, below, children }) {
  const label = html`<bdi>${title}</bdi>`;
  return html`
    <li class="item ${tone}" tabindex="-1" data-row=${id ?? title}>
      <div class="what">
        ${href ? html`<a class="title" href=${href} data-opens>${label}</a>` : html`<span class="title">${label}</span>`}
        ${detail && html`<small>${detail}</small>`}
        ${note && html`<p class="note">${note}</p>`}
        ${below}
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

  return html`<button type="button" data-acts=${name + JSON.stringify(fields)} data-busy=${busy ? "" : null} onClick=${press} ...${rest}>${children}</button>`;
}

/**
 * A form that calls an operation, and keeps what is typed as the draft `id` until that has worked.
 * `fields` makes the request of the draft and of the button that was pressed.
 * `children` is given `bind`, which returns a control's properties, and the draft.
 */
export function Form({ id, name, start, fields = (draft) => draft, buttons, done, then, children, ...rest }) {
  const [{ callId, ...typed }, change] = useDraft(id ?? name);
  const [act, busy] = useAction();
  const draft = { ...start, ...typed };
  const bind = (key) => ({ name: key, value: draft[key] ?? "", onInput: ({ target }) => change({ ...start, ...typed, [key]: target.value }) });

  async function submit(event) {
    event.preventDefault();
    const pressed = Math.max(0, [...event.target.querySelectorAll("[type=submit]")].indexOf(event.submitter));
    const result = await act(name, fields(draft, pressed), { done, callId });
    if (!result) return;
    change();
    then?.(result);
  }

  const onKeyDown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && (event.preventDefault(), event.target.form.requestSubmit());
  return html`
    <form onSubmit=${submit} onKeyDown=${onKeyDown} ...${rest}>
      ${children(bind, draft)}
      ${buttons.filter(Boolean).map((label, at) => html`
        <button type="submit" class=${at ? "" : "primary"} data-acts="${id ?? name} ${label}" data-busy=${busy ? "" : null}>${label}</button>`)}
    </form>`;
}

/** `choices` are pairs of value and label. */
export function Select({ choices, ...rest }) {
  const all = choices.some(([each]) => each === rest.value) ? choices : [...choices, [rest.value, rest.value]];
  return html`<select ...${rest}>${all.map(([each, text]) => html`<option key=${each} value=${each}>${text}</option>`)}</select>`;
}

/** A button that shows or hides something. */
export function Opener({ open, set, children, ...rest }) {
  return html`<button type="button" aria-expanded=${open ? "true" : "false"} onClick=${() => set(!open)} ...${rest}>${children}</button>`;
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
    <input type="search" maxlength="200" placeholder=${t("Search")} aria-label=${t("Search")} value=${text}
      onInput=${(event) => type(event.target.value)}
      onKeyDown=${(event) => event.key === "Escape" && !event.isComposing && type("")} />`;
}

/** Keeps one value of the address equal to what is chosen. */
export function Choice({ label, name, value = "", choices }) {
  return html`<${Select} aria-label=${label} value=${value} choices=${choices} onChange=${(event) => refine({ [name]: event.target.value, before: "" })} />`;
}
