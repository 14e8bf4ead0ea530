// The list of notifications: the whole log, or what one channel was sent.

import { address, query } from "../address.js";
import { announceChange, call, notify, useCall } from "../api.js";
import { follow } from "../feed.js";
import { clock, dated, t } from "../language.js";
import { Act, Choice, Heading, howMany, joined, Loaded, Prose, Search, Time, Toggle } from "../parts.js";
import { html, useEffect, useRef, useState } from "../vendor/preact.js";
import { mutedUntil } from "./topics.js";

// A page that stays open for weeks must not grow for ever. "Show older" brings them back.
const MOST_KEPT = 500;
// Below this height the owner is reading, and news would move what they read.
const TOP_PIXELS = 200;
const SEVERITIES = { critical: t("critical"), alert: t("alert"), info: t("info") };

// The last list, and how each of its entries is opened, so that Back finds them as they were.
let kept = {};

export function Timeline({ about, values: { channel, search, topic, severity }, onNews }) {
  const filters = { channel, search, topic, severity };
  return html`
    <${Heading} title=${channel ?? t("Timeline")}>
      <search class="filters">
        <${Search} value=${search} />
        <${Choice} label=${t("Topic")} name="topic" value=${topic} choices=${[["", t("Any topic")], ...about.topics.map((each) => [each, each])]} />
        <${Choice} label=${t("Severity")} name="severity" value=${severity} choices=${[["", t("Any severity")], ...Object.entries(SEVERITIES)]} />
      </search>
    <//>
    ${about.notify_home && html`<p class="muted lead">${t("This is what was created here or sent here. {device} has the whole log.", { device: about.notify_home })}</p>`}
    <${Log} key=${query(filters)} filters=${filters} onNews=${onNews} />`;
}

/**
 * Follow the log. It resumes from its cursor, so a reconnect misses nothing. While the owner is
 * reading, `data` stays as it is, and the newer list waits in `held`.
 */
function useLog(filters, onNews) {
  if (kept.key !== query(filters)) kept = { key: query(filters), state: {}, opened: new Map() };
  const [state, setState] = useState(kept.state);
  kept.state = state;
  useEffect(() => {
    let { cursor } = state;
    let isLive = false;
    return follow(() => `/api/live?${query({ ...filters, cursor })}`, {
      onMessage(update) {
        const isNews = cursor !== undefined && update.notifications.length > 0;
        [cursor, isLive] = [String(update.cursor), true];
        const fresh = update.notifications.map((each) => ({ ...each, isNew: isNews }));
        setState(({ data, held }) => {
          const next = update.reset ? { entries: fresh, rest: update.rest } : prepend(held ?? data, fresh);
          return data && (held || isNews) && isReading(data) ? { data, held: next, cursor } : { data: next, cursor };
        });
        if (!isNews) return;
        onNews(fresh.length);
        announceChange();
      },
      async onLost() {
        isLive = false;
        // A socket that is refused does not say why, and a plain call does.
        const error = await call("page.notifications", filters).then(() => new Error(t("The connection was lost.")), (cause) => cause);
        if (!isLive) setState((old) => ({ ...old, error }));
      },
    });
  }, []);
  return [state, setState];
}

const isReading = ({ entries }) => scrollY > TOP_PIXELS || entries.some(({ id }) => kept.opened.get(id)?.open || kept.opened.get(id)?.raw);

function prepend({ entries, rest }, fresh) {
  const all = [...fresh, ...entries];
  const newest = fresh.length ? all.slice(0, MOST_KEPT) : all;
  return { entries: newest, rest: Math.min(1000, rest + all.length - newest.length) };
}

function Log({ filters, onNews }) {
  const [log, setLog] = useLog(filters, onNews);
  const mutes = useCall("notify.mutes").data?.mutes ?? [];
  const { channel, ...narrowed } = filters;
  const hint = `relay notify create Hello${channel ? ` --push-channel ${channel}` : ""}`;

  async function showOlder(last) {
    const page = await call("page.notifications", { ...filters, before: last.id }).catch((error) => notify(error.message, "bad"));
    const extend = ({ entries }) => ({ entries: [...entries, ...page.notifications], rest: page.rest });
    if (page) setLog((old) => (old.data.entries.at(-1) === last ? { ...old, data: extend(old.data) } : old));
  }

  function showNewer() {
    setLog(({ data, held, cursor }) => ({ data: held ?? data, cursor }));
    scrollTo(0, 0);
  }

  return html`
    <${Loaded} from=${log}>${({ entries, rest }) => html`
      ${!entries.length && html`<p class="empty">${query(narrowed) ? t("Nothing matches.") : t("Nothing yet. Try “{command}”.", { command: hint })}</p>`}
      ${log.held && html`<button class="primary newer" onClick=${showNewer}>${t("Show new notifications")}</button>`}
      <div id="entries">
        ${entries.flatMap((each, at) => [
          dayOf(each) !== (at && dayOf(entries[at - 1])) && html`<h2 key=${dayOf(each)}>${dayName(dayOf(each))}</h2>`,
          html`<${Entry} key=${each.id} notification=${each} filters=${filters} mutes=${mutes} />`,
        ]).filter(Boolean)}
      </div>
      ${rest > 0 && html`
        <p class="paging"><button onClick=${() => showOlder(entries.at(-1))}>${t("Show older ({count} more)", { count: howMany(rest) })}</button></p>`}
      <p class="unseen" aria-live="polite">${entries[0]?.isNew && entries[0].title}</p>`}
    <//>`;
}

const dayOf = ({ created_at: at }) => new Date(at).toDateString();

function dayName(day) {
  const ago = Math.round((new Date().setHours(0, 0, 0, 0) - new Date(day)) / 86_400_000);
  return [t("Today"), t("Yesterday")][ago] ?? dated(day, { dateStyle: "full" });
}

function Entry({ notification, filters, mutes }) {
  const { id, title, severity, topic, source, device, cut, created_at: at, has_metadata: hasMetadata } = notification;
  const [shown, setShown] = useState(kept.opened.get(id) ?? { open: false, raw: false });
  const { open, raw, whole } = shown;
  const article = useRef();
  if (whole) kept.opened.set(id, shown);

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
    <article ref=${article} class="notification ${severity} ${notification.isNew ? "new" : ""}" tabindex="-1" data-row=${id}>
      <${Time} at=${at}>${dated(at, { hour: "2-digit", minute: "2-digit" })}<//>
      <h3>${severity !== "info" && html`<span class="badge">${SEVERITIES[severity]}</span>`}<bdi>${title}</bdi></h3>
      <${Prose} markup=${(open ? whole : notification).html} raw=${raw ? whole.raw : null} clamped=${cut && !open} />
      ${open && whole.metadata && html`<pre class="raw">${whole.metadata}</pre>`}
      <footer>
        ${topic && html`<a class="chip" href=${address("timeline", { ...filters, topic })}>${topic}</a>`}
        <bdi>${joined(source, device)}</bdi>
        <span class="tools">
          <${Muting} notification=${notification} mutes=${mutes} />
          ${notification.html && html`<${Toggle} on=${raw} set=${(on) => show({ raw: on })}>${t("Raw")}<//>`}
          ${(cut || hasMetadata) && html`
            <button class="plain" data-opens aria-expanded=${open} onClick=${() => show({ open: !open, raw: false })}>
              ${open ? t("Show less") : cut ? t("Show all") : t("Details")}
            </button>`}
        </span>
      </footer>
    </article>`;
}

/** The mutes that hold a notification's pushes, or else the button that the chat offers for it. */
function Muting({ notification: { severity, names, mute }, mutes }) {
  const holding = mutes.filter(({ name }) => names.includes(name));
  if (!holding.length) {
    return severity !== "info" && html`
      <${Act} key="mute" class="plain" name="notify.mute" fields=${mute} done=${mutedUntil}>${t("Mute {name} for 2h", { name: mute.name })}<//>`;
  }
  return holding.map(({ name, until }) => html`
    <bdi>${t("{name} is muted until {time}", { name, time: clock(until) })}</bdi>
    <${Act} key=${name} class="plain" name="notify.unmute" fields=${{ name }} done=${t("Unmuted.")}>${t("Unmute")}<//>`);
}
