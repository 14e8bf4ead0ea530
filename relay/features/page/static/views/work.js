// What an agent has done for an order: its steps, words and to-do list, and its uncommitted changes.

import { ONCE_MS, useCall } from "../api.js";
import { number, t } from "../language.js";
import { joined, Loaded, Opener, Time } from "../parts.js";
import { html, useState } from "../vendor/preact.js";

const LAST_STEPS = 6;
const DOINGS = { run: t("Run"), edit: t("Edit"), read: t("Read"), search: t("Search"), delegate: t("Delegate"), use: t("Use") };
const TODOS = { done: "☑", doing: "▶", open: "☐" };

export function Work({ order: { id, worker, is_unfinished: isOpen, trail } }) {
  const [showsAll, setShowsAll] = useState(false);
  const { at, count, steps, words, plan, files } = trail;
  const shown = showsAll ? steps : steps.slice(-LAST_STEPS);
  return (count > 0 || words || plan.todos.length > 0) && html`
    <article class="card entry idle work" aria-label=${t("Steps")} tabindex="-1" data-row="${id} work">
      <header>
        <b>${t("Steps")}</b>
        <span class="muted">${worker} · ${t("{count} in all", { count: number(count) })} · <${Time} at=${new Date(at * 1000).toISOString()} /></span>
        ${steps.length > LAST_STEPS && html`
          <${Opener} class="plain" data-opens open=${showsAll} set=${setShowsAll}>${showsAll ? t("Show less") : t("Show earlier")}<//>`}
      </header>
      <ul class="todos">${plan.todos.map(({ text, state }) => html`<li class=${state}>${TODOS[state]} ${text}</li>`)}</ul>
      <dl class="facts">${shown.map(({ doing, what }) => html`<dt>${DOINGS[doing]}</dt><dd><code>${what}</code></dd>`)}</dl>
      ${isOpen && words && html`<blockquote>${words}</blockquote>`}
      ${files.length > 0 && html`<p class="muted">${t("Changed: {files}", { files: files.join(", ") })}</p>`}
    </article>`;
}

/** It may cost a call to another device, so it is loaded only when it is opened. */
export function Changes({ agent }) {
  const [open, setOpen] = useState(false);
  return html`
    <p class="actions lead"><${Opener} open=${open} set=${setOpen}>${t("Diff")}<//></p>
    ${open && html`<${Diff} agent=${agent} />`}`;
}

function Diff({ agent }) {
  const changes = useCall("agents.diff", { address: agent }, { restMs: ONCE_MS });
  const kindOf = (line) => (/^(diff |@@)/.test(line) ? "place" : { "+": "added", "-": "removed" }[line[0]]);
  const facts = ({ status, added, removed, is_withheld: isWithheld }) => joined(
    { new: t("new"), deleted: t("deleted") }[status],
    isWithheld ? t("not shown, as it may hold credentials") : added == null ? t("binary or huge") : `+${added} −${removed}`,
  );
  return html`
    <${Loaded} from=${changes}>${({ files, count, diff, is_cut: isCut }) => html`
      <article class="card" aria-label=${t("Diff")}>
        ${!count && html`<p class="muted">${t("{agent} has no uncommitted changes.", { agent })}</p>`}
        ${files.map((file) => html`<p>${file.path} <small>${facts(file)}</small></p>`)}
        ${diff && html`<pre class="raw diff">${diff.split("\n").map((line) => html`<span class=${kindOf(line)}>${line}${"\n"}</span>`)}</pre>`}
        ${(isCut || count > files.length) && html`<p class="muted">${t("The diff does not show all of them.")}</p>`}
      </article>`}
    <//>`;
}
