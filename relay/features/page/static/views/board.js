// The work board by state, one of its items, and posting one.

import { address } from "../address.js";
import { FROM_AFAR_MS, FROM_FILES_MS, useCall } from "../api.js";
import { clock, duration, t } from "../language.js";
import { Form, Heading, Item, joined, List, Loaded, Opener, Prose, Section, Select, Time, Toggle } from "../parts.js";
import { html, useState } from "../vendor/preact.js";

const pace = ({ board_home: home }) => ({ restMs: home ? FROM_AFAR_MS : FROM_FILES_MS });
const stateOf = ({ state, outcome }) => (state === "open" || state === "claimed" ? state : outcome === "succeeded" ? "done" : "failed");
const STATES = { open: [t("Open"), "idle"], claimed: [t("Claimed"), "busy"], failed: [t("Failed"), "bad"], done: [t("Done"), "good"] };
const TIMES = ["created", "claimed", "finished"];

export function Board({ about }) {
  const board = useCall("board.overview", {}, pace(about));
  const [isPosting, setPosting] = useState(false);
  const posted = () => (setPosting(false), board.reload());
  return html`
    <${Heading} title=${t("Board")}>
      <p class="actions">
        ${about.board_home && html`<button onClick=${board.reload}>${t("Read again from {device}", { device: about.board_home })}</button>`}
        <${Opener} open=${isPosting} set=${setPosting}>${t("New item")}<//>
      </p>
    <//>
    ${isPosting && html`<${Poster} then=${posted} />`}
    <${Loaded} from=${board}>${({ runs, items, counts, problems }) => {
      const unlisted = counts.done - items.filter(({ state }) => state === "done").length;
      return html`
        ${problems.map(({ file, cause }) => html`<p class="trouble">${file}: ${cause}</p>`)}
        ${runs.map(({ id, objective }) => html`<p class="lead"><span class="muted">${t("Run {id}:", { id })}</span> ${objective}</p>`)}
        <div class="tiles narrow">
          ${Object.entries(STATES).map(([state, [title]]) => {
            const found = items.filter((item) => stateOf(item) === state);
            return html`
              <${Section} title=${title} aside=${html`<span class="muted">${found.length}</span>`}>
                <${List} empty=${t("None")}>${(found[0]?.state === "done" ? found.reverse() : found).map((item) => summary(item, items))}<//>
              <//>`;
          })}
        </div>
        ${unlisted > 0 && html`<p class="muted rest">${t("{count} that ended earlier are left out. They are in the board's “done” folder.", { count: unlisted })}</p>`}`;
    }}<//>`;
}

function Poster({ then }) {
  const agents = useCall("agents.list").data?.agents ?? [];
  const workers = [["any", t("Anyone")], ...agents.map((each) => [each.address, each.address])];
  return html`
    <${Form} class="card fields across" name="board.post" start=${{ to: "any", from: "owner" }} buttons=${[t("Post")]} done=${t("Posted.")} then=${then}>${(bind) => html`
      <label class="whole">${t("Title")} <input ...${bind("title")} required autocomplete="off" /></label>
      <label class="whole">${t("What should be done?")} <textarea ...${bind("ask")} required rows="3" /></label>
      <label>${t("For")} <${Select} ...${bind("to")} choices=${workers} /></label>
      <label>${t("Role, which wakes an agent that has it")} <input ...${bind("role")} autocomplete="off" /></label>`}
    <//>`;
}

function summary(item, items) {
  const { id, title, to, role, round, claimed_by: by, held_hours: hours, blocked_by: blockers, stalled } = item;
  const isDoomed = items.some((each) => blockers.includes(each.id) && stateOf(each) === "failed");
  const words = {
    open: to === "any" ? t("for anyone") : t("for {worker}", { worker: to }),
    claimed: joined(stalled && t("stalled"), t("{worker} has it", { worker: by ?? "?" }), hours && duration(hours, "hour")),
    failed: joined(t("failed"), by),
    done: by,
  }[stateOf(item)];
  return html`
    <${Item} key=${id} id=${id} tone=${stalled || isDoomed ? "warn" : STATES[stateOf(item)][1]} title=${title} href=${address("item", { id })}
      detail=${joined(words, role, round > 1 && t("round {number}", { number: round }))} below=${html`<${Dependencies} ids=${blockers} items=${items} />`} />`;
}

function Dependencies({ ids, items }) {
  const link = (id) => {
    const item = items.find((each) => each.id === id);
    const values = { title: item?.title ?? id };
    const words = {
      failed: t("It cannot begin, since “{title}” failed", values),
      done: t("It comes after “{title}”, which is done", values),
    }[item && stateOf(item)];
    return html`<a href=${address("item", { id })}>${words ?? (item ? t("It waits for “{title}”", values) : t("It depends on {title}", values))}</a>`;
  };
  return html`<span class="links">${ids.map(link)}</span>`;
}

function DependenciesOf({ about, ids }) {
  return html`<${Dependencies} ids=${ids} items=${useCall("board.overview", {}, pace(about)).data?.items ?? []} />`;
}

export function BoardItem({ about, values: { id = "" } }) {
  const item = useCall("page.board_item", { id }, pace(about));
  const [raw, setRaw] = useState(false);

  function shown(name, value) {
    if (TIMES.includes(name) && Date.parse(value)) return html`<${Time} at=${value}>${clock(value)}<//>`;
    if (name === "depends") return html`<${DependenciesOf} about=${about} ids=${value.split(",").map((each) => each.trim())} />`;
    if (name === "order") return html`<a href=${address("message", { id: value, on: about.board_home })}>${value}</a>`;
    return name === "thread" && value !== id ? html`<a href=${address("item", { id: value })}>${value}</a>` : value;
  }

  return html`
    <${Heading} title=${item.data?.fields.title ?? t("Item")}><a href="#board">${t("The board")}</a><//>
    <${Loaded} from=${item}>${({ fields: { title, ...fields }, state, sections, raw: text }) => {
      const [word, tone] = STATES[stateOf({ state, outcome: fields.outcome })];
      return html`
        <div class="columns">
          <article class="card entry ${tone}">
            <header><span class="badge">${word}</span><${Toggle} on=${raw} set=${setRaw}>${t("Raw")}<//></header>
            ${raw ? html`<${Prose} raw=${text} />` : sections.map((markup) => html`<${Prose} markup=${markup} />`)}
          </article>
          <dl class="card facts">${Object.entries(fields).map(([name, value]) => html`<dt>${name}</dt><dd>${shown(name, value)}</dd>`)}</dl>
        </div>`;
    }}<//>`;
}
