// The work board by state, and one of its items.

import { address } from "../address.js";
import { FROM_AFAR_MS, FROM_FILES_MS, useCall } from "../api.js";
import { Heading, Item, joined, List, Loaded, Prose, Section, Toggle } from "../parts.js";
import { html, useState } from "../vendor/preact.js";

const pace = ({ board_home: home }) => ({ restMs: home ? FROM_AFAR_MS : FROM_FILES_MS });
const stateOf = ({ state, outcome }) => (state === "done" && outcome !== "succeeded" ? "failed" : state);
const COLUMNS = { open: "Open", claimed: "Claimed", failed: "Failed", done: "Done" };

export function Board({ about }) {
  const board = useCall("board.overview", {}, pace(about));
  return html`
    <${Heading} title="Board">
      ${about.board_home && html`<p class="muted">Read from ${about.board_home} every 5 minutes <button onClick=${board.reload}>Refresh</button></p>`}
    <//>
    <${Loaded} from=${board}>${({ runs, items, counts, problems }) => {
      const unlisted = counts.done - items.filter(({ state }) => state === "done").length;
      return html`
        ${problems.map(({ file, cause }) => html`<p class="trouble">${file}: ${cause}</p>`)}
        ${runs.map(({ id, objective }) => html`<p class="lead"><span class="muted">Run ${id}:</span> ${objective}</p>`)}
        <div class="tiles narrow">
          ${Object.entries(COLUMNS).map(([state, title]) => {
            const found = items.filter((item) => stateOf(item) === state);
            return html`
              <${Section} title=${title} aside=${html`<span class="muted">${found.length}</span>`}>
                <${List} empty="None">${(found[0]?.state === "done" ? found.reverse() : found).map(summary)}<//>
              <//>`;
          })}
        </div>
        ${unlisted > 0 && html`<p class="muted rest">${unlisted} that ended earlier are left out. They are in the board's <code>done</code> folder.</p>`}`;
    }}<//>`;
}

function summary(item) {
  const { id, title, to, role, round, claimed_by: by, held_hours: hours, blocked_by: blockers, stalled } = item;
  const [tone, words] = {
    open: ["idle", blockers.length ? `blocked by ${blockers.length}` : `for ${to === "any" ? "anyone" : to}`],
    claimed: [stalled ? "warn" : "busy", `${stalled ? "stalled: " : ""}${by ?? "?"} has it${hours ? ` for ${hours}h` : ""}`],
    failed: ["bad", joined("failed", by)],
    done: ["good", by],
  }[stateOf(item)];
  const detail = joined(words, role, round > 1 && `round ${round}`);
  return html`<${Item} key=${id} tone=${tone} title=${title} href=${address("item", { id })} detail=${detail} />`;
}

export function BoardItem({ about, values: { id = "" } }) {
  const item = useCall("page.board_item", { id }, pace(about));
  const [raw, setRaw] = useState(false);
  return html`
    <${Heading} title=${item.data?.fields.title ?? "Item"}><a href="#board">The board</a><//>
    <${Loaded} from=${item}>${({ fields: { title, ...fields }, state, html: markup, raw: text }) => {
      const word = stateOf({ state, outcome: fields.outcome });
      return html`
        <div class="columns">
          <article class="card entry ${{ failed: "bad", done: "good" }[word] ?? "busy"}">
            <header><span class="badge">${word}</span><${Toggle} on=${raw} set=${setRaw}>Raw<//></header>
            <${Prose} markup=${markup} raw=${raw ? text : null} />
          </article>
          <dl class="card facts">${Object.entries(fields).map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>
        </div>`;
    }}<//>`;
}
