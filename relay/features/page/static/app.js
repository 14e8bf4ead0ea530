// The frame around the views: the menu, the live connection and the notices.

import { address, usePlace } from "./address.js";
import { announceChange, events, useCall } from "./api.js";
import { follow } from "./feed.js";
import { guardClicks } from "./guard.js";
import { keepFocus, listenToKeys } from "./keyboard.js";
import { language, t } from "./language.js";
import { Act, Loaded } from "./parts.js";
import { Peers } from "./peers.js";
import { html, render, useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact.js";
import { Agents } from "./views/agents.js";
import { Board, BoardItem } from "./views/board.js";
import { Message } from "./views/message.js";
import { Messages } from "./views/messages.js";
import { Money } from "./views/money.js";
import { Needs, useNeeds } from "./views/needs.js";
import { Overview } from "./views/overview.js";
import { Timeline } from "./views/timeline.js";
import { Topics } from "./views/topics.js";

const MENU = {
  needs: [t("Needs you"), Needs],
  messages: [t("Messages"), Messages],
  agents: [t("Agents"), Agents],
  board: [t("Board"), Board],
  money: [t("Money"), Money],
  timeline: [t("Timeline"), Timeline],
  topics: [t("Topics"), Topics],
  overview: [t("Overview"), Overview],
};
// The views that open one thing, and the menu's entry that each is under.
const DETAILS = { message: ["messages", Message], item: ["board", BoardItem] };
const LINK = { Connecting: t("Connecting"), Live: t("Live"), Reconnecting: t("Reconnecting") };
const NOTICE_MS = 4_000;

function App() {
  const place = usePlace();
  const about = useCall("page.about");
  const status = useCall("status.status");
  const needs = useNeeds();
  const [unseen, setUnseen] = useState(0);
  const main = useRef();
  const first = needs.work.error?.needsSignIn ? "timeline" : "needs";
  const view = [MENU, DETAILS].some((views) => Object.hasOwn(views, place.view)) ? place.view : first;
  const entry = DETAILS[view]?.[0] ?? view;
  const View = (DETAILS[view] ?? MENU[view])[1];
  const device = about.data?.device;

  useEffect(() => {
    const count = needs.count + unseen;
    document.title = `${count ? `(${count}) ` : ""}relay${device ? ` · ${device}` : ""}`;
  }, [needs.count, unseen, device]);
  useEffect(() => {
    document.onvisibilitychange = () => {
      setUnseen(0);
      announceChange();
    };
  }, []);
  useEffect(() => void (about.data && about.data.language !== language && location.reload()), [about.data?.language]);
  useLayoutEffect(() => void (main.current.contains(document.activeElement) || main.current.focus({ preventScroll: true })), [view]);

  const onNews = (count) => document.hidden && setUnseen((old) => old + count);
  const shared = { values: place.values, status, needs, onNews };
  return html`
    <header id="side">
      <p class="brand">
        <img src="/page/icon.svg" alt="" width="22" height="22" /> relay
        <span>${device && `${about.data.emoji} ${device}`}</span>
      </p>
      <${Menu} entry=${entry} channel=${place.values.channel} channels=${about.data?.channels} count=${needs.count} />
      <${Link} />
      <p class="keys"><kbd>/</kbd> ${t("search")} <kbd>j</kbd><kbd>k</kbd> ${t("move")}</p>
    </header>
    <main ref=${main} tabindex="-1" data-view=${view}>
      <${Brake} status=${status.data} />
      ${about.data
        ? html`<${Peers.Provider} value=${status.data?.peers ?? []}><${View} key=${view} about=${about.data} ...${shared} /><//>`
        : html`<${Loaded} from=${about} />`}
    </main>
    <${Notice} />`;
}

function Menu({ entry, channel, channels = [], count }) {
  const link = (href, isCurrent, ...label) => html`<a key=${href} href=${href} aria-current=${isCurrent ? "page" : null}>${label}</a>`;
  const badge = count > 0 && html`<span class="count">${count}</span>`;
  const all = [...new Set([...channels, channel])].filter(Boolean);
  const nav = useRef();
  // On a phone the menu is one row, which scrolls sideways.
  useLayoutEffect(() => {
    const current = nav.current.querySelector("[aria-current]");
    nav.current.scrollLeft = current.offsetLeft - (innerWidth - current.offsetWidth) / 2;
  }, [entry, channel, all.length]);
  return html`
    <nav ref=${nav} aria-label=${t("Views")}>
      ${Object.entries(MENU).map(([name, [label]]) => link(`#${name}`, name === entry && !channel, label, name === "needs" && badge))}
      <span id="channels" data-title=${t("Channels")}>${all.map((each) => link(address("timeline", { channel: each }), each === channel, each))}</span>
    </nav>`;
}

function Link() {
  const [state, setState] = useState("Connecting");
  useEffect(() => {
    const become = (next) => () => {
      setState(next);
      announceChange();
    };
    return follow(() => "/page/changes", { onMessage: become("Live"), onLost: become("Reconnecting") });
  }, []);
  return html`<p id="link" role="status" data-state=${state}>${LINK[state]}</p>`;
}

function Brake({ status }) {
  if (!status?.paused && !status?.held) return null;
  const text = status.paused
    ? t("Paused on every device. Messages are stored, and wake no agent.")
    : t("The brake holds {count} here, after a long chain of messages with no word from you.", { count: status.held });
  return html`<p class="banner"><span>${text}</span><${Act} name="messages.resume" done=${t("Resumed.")}>${t("Resume")}<//></p>`;
}

/** What came of the last action. A warning or a failure stays until it is closed, or another action works. */
function Notice() {
  const [notice, setNotice] = useState();
  useEffect(() => events.addEventListener("notice", ({ detail }) => setNotice(detail)), []);
  useEffect(() => {
    const timer = notice?.tone === "good" && setTimeout(setNotice, NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return html`
    <div id="notice" aria-live="polite">
      ${notice && html`
        <div class=${notice.tone}>
          <p>${notice.text}</p>
          <button class="plain" aria-label=${t("Close")} onClick=${() => setNotice()}>×</button>
        </div>`}
    </div>`;
}

document.documentElement.lang = language;
guardClicks();
listenToKeys();
keepFocus();
render(html`<${App} />`, document.body);
