// One message. For an order it is the conversation: its runs, steps, additions, files and result.

import { address, query } from "../address.js";
import { useCall } from "../api.js";
import { dated, number, t, translated } from "../language.js";
import { Heading, Loaded, Prose, Section, Time, Toggle } from "../parts.js";
import { useHeard } from "../peers.js";
import { html, useState } from "../vendor/preact.js";
import { StartButton } from "./agents.js";
import { FollowUp } from "./composer.js";
import { Actions, Answer, KINDS, linkTo, standing, useExplanation } from "./orders.js";
import { Question } from "./questions.js";
import { Changes, Work } from "./work.js";

const MOMENT = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" };
const TITLES = {
  명령: (to) => t("Order for {to}", { to }),
  결과: (to) => t("Result for {to}", { to }),
  알림: (to) => t("Notice for {to}", { to }),
  상태: (to) => t("Update for {to}", { to }),
};
const EVENTS = {
  recorded: t("recorded"),
  accepted: t("accepted"),
  answered: t("answered"),
  "answered as failed": t("answered as failed"),
  retried: t("retried"),
  dismissed: t("dismissed"),
  "stop requested": t("stop requested"),
  stopped: t("stopped"),
  "handed over": t("handed over"),
  joined: t("joined the turn"),
  limited: t("at its usage limit"),
};

/** A line of history is an event, and perhaps a phrase and a program's own words, after colons. */
const inWords = (line) => line.split(": ").map((part, at) => (!at && EVENTS[part]) || translated(part)).join(": ");

export function Message({ values: { id = "", on }, needs }) {
  const opened = useCall("page.message", { id, on });
  const message = opened.data?.entries[0];
  return html`
    <${Heading} title=${message ? TITLES[message.type](message.worker) : t("Message")}><a href="#messages">${t("All messages")}</a><//>
    <${Loaded} from=${opened}>${(data) => html`<${Conversation} key=${message.id} ...${data} questions=${needs.questions.data?.questions ?? []} />`}<//>`;
}

function Conversation({ entries, re, deadline, history, worker, first, device, told_at: toldAt, questions }) {
  const [message] = entries;
  const agent = useCall("agents.list").data?.agents.find((each) => each.address === worker);
  const { isAway, age } = useHeard(device);
  const open = entries.filter((each) => each.is_unfinished);
  const canJoin = agent?.engine !== "hook" && open.some((each) => each.by_owner && ["working", "blocked"].includes(each.activity));
  const asked = questions.filter(({ order, asker }) => open.some((each) => (order ? each.id === order : each.activity && each.worker === asker)));
  const wasWorkedOn = entries.some((each) => each.trail);
  return html`
    <div class="columns">
      <div>
        ${isAway && html`<p class="banner">${t("This cannot be brought up to date, and is shown {age}.", { age })}</p>`}
        ${device && !isAway && !toldAt && html`<p class="muted lead">${t("Asking {device} for the rest…", { device })}</p>`}
        ${re && html`<p class="lead"><a href=${linkTo({ id: re, on: message.on })}>${t("It belongs to an earlier order.")}</a></p>`}
        ${inOrder(entries)}
        ${asked.map((each) => html`<${Question} key=${each.id} question=${each} />`)}
        ${wasWorkedOn && agent && agent.engine !== "hook" && !isAway && html`<${Changes} agent=${worker} />`}
        ${open.some((each) => !each.activity) && agent?.activity === "gone" && html`<p class="actions lead"><${StartButton} agent=${agent} resume /></p>`}
        ${worker && html`<${FollowUp} to=${worker} re=${first} canJoin=${canJoin} />`}
      </div>
      <${Section} title=${t("History")}>
        <dl class="card facts">
          <dt>${t("Id")}</dt><dd><code>${message.id}</code></dd>
          ${history.map(({ at, event }) => html`<dt>${dated(at, MOMENT)}</dt><dd>${inWords(event)}</dd>`)}
          ${deadline && html`<dt>${t("Deadline")}</dt><dd><${Time} at=${deadline} /></dd>`}
        </dl>
      <//>
    </div>`;
}

/** The opened message comes first, and then the rest with the hand-overs and the steps, by time. */
function inOrder(entries) {
  const parts = entries.flatMap((entry, index) => {
    const at = index ? Date.parse(entry.created_at) : -Infinity;
    const handOvers = entry.runs.slice(0, -1).map((run, count) => [
      Math.max(at, Date.parse(run.until)),
      html`
        <article key="${entry.id} ${count}" class="card entry idle" aria-label=${t("Hand-over")} tabindex="-1" data-row="${entry.id} ${count}">
          <header><b>${t("Hand-over")}</b><span class="muted">${run.address} → ${entry.runs[count + 1].address} · <${Time} at=${run.until} /></span></header>
          <p class="text">${run.why}</p>
        </article>`,
    ]);
    const work = entry.trail && [Math.max(at, entry.trail.began * 1000), html`<${Work} key="${entry.id} work" order=${entry} />`];
    return [[at, html`<${Entry} key=${entry.id} entry=${entry} entries=${entries} />`], ...handOvers, work].filter(Boolean);
  });
  return parts.sort(([one], [other]) => (one > other) - (one < other)).map(([, part]) => part);
}

function Entry({ entry, entries }) {
  const [raw, setRaw] = useState(false);
  const [words, tone] = standing(entry);
  const isRepeated = entries.length > 1 && (entry.detail === "answered" || entries.some(({ text }) => text === entry.why));
  const { age, notes } = useExplanation({ ...entry, why: !isRepeated && entry.why });
  const kind = entry.detail === "joined" ? t("Addition") : KINDS[entry.type];
  return html`
    <article class="card entry ${entry.type === "결과" && tone === "idle" ? "good" : tone}" aria-label=${kind} tabindex="-1" data-row=${entry.id}>
      <header>
        <b>${kind}</b>
        <span class="muted">${entry.source} → ${entry.worker} · <${Time} at=${entry.created_at} />${age && ` · ${age}`}</span>
        ${words && html`<span class="badge">${words}</span>`}
        ${entry.html != null && html`<${Toggle} on=${raw} set=${setRaw}>${t("Raw")}<//>`}
      </header>
      ${entry.quoted && html`<blockquote>${entry.quoted}</blockquote>`}
      ${entry.html == null ? html`<p class="text">${entry.text}</p>` : html`<${Prose} markup=${entry.html} raw=${raw ? entry.text : null} />`}
      ${entry.is_cut && html`<p class="muted">${t("The rest of this text is on {device}.", { device: entry.on })}</p>`}
      ${entry.files.map((file) => html`<${File} id=${entry.id} file=${file} />`)}
      ${notes && html`<p class="note">${notes}</p>`}
      <${Answer} row=${entry} />
      <div class="actions">
        <${Actions} row=${entry} />
        ${entry.dealt_with && entry.dealt_with !== "dismissed" && !entries.some(({ id }) => id === entry.dealt_with) && html`
          <a href=${address("message", { id: entry.dealt_with, on: entry.target.split("/")[0] })}>${t("See the retry")}</a>`}
      </div>
    </article>`;
}

function File({ id, file: { name, size, is_kept: isKept, on } }) {
  const { isAway } = useHeard(on);
  const file = `📎 ${name} (${number(Math.ceil(size / 1024))} KiB)`;
  if (!isKept) return html`<span class="chip">${t("{file}, not on this device", { file })}</span>`;
  if (isAway) return html`<span class="chip">${t("{file}, once {device} is awake", { file, device: on })}</span>`;
  return html`<a class="chip" download href="/page/file/${id}/${encodeURIComponent(name)}?${query({ on })}">${file}</a>`;
}
