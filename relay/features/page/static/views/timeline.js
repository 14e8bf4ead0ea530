// The list of notifications: the whole log, or what one channel was sent.

import { address, query } from "../address.js";
import { announceChange, call, notify, useAction } from "../api.js";
import { follow } from "../feed.js";
import { Act, Choice, Heading, howMany, joined, Loaded, Prose, Search, Time, Toggle } from "../parts.js";
import { html, useEffect, useRef, useState } from "../vendor/preact.js";

// A page that stays open for weeks must not grow for ever. "Show older" brings them back.
const MOST_KEPT = 500;
const MUTE_SECONDS = 7200;
const SEVERITIES = [["", "Any severity"], ...["critical", "alert", "info"].map((each) => [each, each])];
const clock = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

export function Timeline({ about, values: { channel, search, topic, severity }, onNews }) {
  const filters = { channel, search, topic, severity };
  return html`
    <${Heading} title=${channel ?? "Timeline"}>
      <search class="filters">
        <${Search} value=${search} />
        <${Choice} label="Topic" name="topic" value=${topic} choices=${[["", "Any topic"], ...about.topics.map((each) => [each, each])]} />
        <${Choice} label="Severity" name="severity" value=${severity} choices=${SEVERITIES} />
      </search>
    <//>
    ${about.notify_home && html`<p class="muted lead">This is what was created here or sent here. ${about.notify_home} has the whole log.</p>`}
    <${Log} key=${query(filters)} filters=${filters} onNews=${onNews} />`;
}

/** Follow the log. It resumes from its cursor, so a reconnect misses nothing. */
function useLog(filters, onNews) {
  const [state, setState] = useState({});
  useEffect(() => {
    let cursor;
    let isLive = false;
    return follow(() => `/api/live?${query({ ...filters, cursor })}`, {
      onMessage(update) {
        const isNews = cursor !== undefined && update.notifications.length > 0;
        [cursor, isLive] = [String(update.cursor), true];
        const fresh = update.notifications.map((each) => ({ ...each, isNew: isNews }));
        setState(({ data }) => ({ data: update.reset ? { entries: fresh, rest: update.rest } : prepend(data, fresh) }));
        if (!isNews) return;
        onNews(fresh.length);
        announceChange();
      },
      async onLost() {
        isLive = false;
        // A socket that is refused does not say why, and a plain call does.
        const error = await call("page.notifications", filters).then(() => new Error("The connection was lost."), (cause) => cause);
        if (!isLive) setState(({ data }) => ({ data, error }));
      },
    });
  }, []);
  return [state, setState];
}

function prepend({ entries, rest }, fresh) {
  const all = [...fresh, ...entries];
  const kept = fresh.length && scrollY < innerHeight ? all.slice(0, MOST_KEPT) : all;
  return { entries: kept, rest: Math.min(1000, rest + all.length - kept.length) };
}

function Log({ filters, onNews }) {
  const [log, setLog] = useLog(filters, onNews);
  const [act, busy] = useAction();
  const { channel, ...narrowed } = filters;
  const hint = `relay notify create Hello${channel ? ` --push-channel ${channel}` : ""}`;

  async function showOlder(last) {
    const page = await act("page.notifications", { ...filters, before: last.id });
    const extend = ({ entries }) => ({ entries: [...entries, ...page.notifications], rest: page.rest });
    if (page) setLog((old) => (old.data.entries.at(-1) === last ? { data: extend(old.data) } : old));
  }

  return html`
    <${Loaded} from=${log}>${({ entries, rest }) => html`
      ${!entries.length && html`<p class="empty">${query(narrowed) ? "Nothing matches." : html`Nothing yet. Try <code>${hint}</code>`}</p>`}
      <div id="entries">
        ${entries.flatMap((each, at) => [
          dayOf(each) !== (at && dayOf(entries[at - 1])) && html`<h2 key=${dayOf(each)}>${dayName(dayOf(each))}</h2>`,
          html`<${Entry} key=${each.id} notification=${each} filters=${filters} />`,
        ]).filter(Boolean)}
      </div>
      ${rest > 0 && html`
        <p class="paging"><button aria-disabled=${busy} onClick=${() => showOlder(entries.at(-1))}>Show older (${howMany(rest)} more)</button></p>`}
      <p class="unseen" aria-live="polite">${entries[0]?.isNew && entries[0].title}</p>`}
    <//>`;
}

const dayOf = ({ created_at: at }) => new Date(at).toDateString();

function dayName(day) {
  const ago = Math.round((new Date().setHours(0, 0, 0, 0) - new Date(day)) / 86_400_000);
  return ["Today", "Yesterday"][ago] ?? new Date(day).toLocaleDateString([], { dateStyle: "full" });
}

function Entry({ notification, filters }) {
  const { id, title, severity, topic, source, device, cut, created_at: at, has_metadata: hasMetadata } = notification;
  const [shown, setShown] = useState({ open: false, raw: false });
  const { open, raw, whole } = shown;
  const article = useRef();
  const mutable = topic || source;

  async function show(changes) {
    try {
      setShown({ ...shown, ...changes, whole: whole ?? (await call("page.notification", { id })) });
    } catch (error) {
      notify(error.message, "bad");
    }
    // Closing a long body would leave the reader far below it.
    if (article.current.getBoundingClientRect().top < 0) article.current.scrollIntoView();
  }

  return html`
    <article ref=${article} class="notification ${severity} ${notification.isNew ? "new" : ""}" tabindex="-1" data-row>
      <${Time} at=${at}>${clock.format(new Date(at))}<//>
      <h3>${severity !== "info" && html`<span class="badge">${severity}</span>`}<bdi>${title}</bdi></h3>
      <${Prose} markup=${(open ? whole : notification).html} raw=${raw ? whole.raw : null} clamped=${cut && !open} />
      ${open && whole.metadata && html`<pre class="raw">${whole.metadata}</pre>`}
      <footer>
        ${topic && html`<a class="chip" href=${address("timeline", { ...filters, topic })}>${topic}</a>`}
        <bdi>${joined(source, device)}</bdi>
        <span class="tools">
          ${mutable && severity !== "info" && html`
            <${Act} class="plain" name="notify.mute" fields=${{ name: mutable, seconds: MUTE_SECONDS }} done="${mutable} is muted for 2 hours.">Mute 2h<//>`}
          ${notification.html && html`<${Toggle} on=${raw} set=${(on) => show({ raw: on })}>Raw<//>`}
          ${(cut || hasMetadata) && html`
            <button class="plain" data-opens aria-expanded=${open} onClick=${() => show({ open: !open, raw: false })}>
              ${open ? "Show less" : cut ? "Show all" : "Details"}
            </button>`}
        </span>
      </footer>
    </article>`;
}
