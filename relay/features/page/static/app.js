// Starts the page, and follows its address: `#timeline?channel=web:desk&search=…`, `#topics`, `#overview`.

import { $, address, call, make, trouble } from "./common.js";
import { refreshOverview } from "./overview.js";
import { showTimeline, step } from "./timeline.js";
import { showTopics } from "./topics.js";

const REFRESH_MS = 10_000;
const TYPING_MS = 150;
const controls = [...$("#filters").children];

let about = { channels: [], topics: [] };
let unseen = 0;

function place() {
  const [name, search] = location.hash.slice(1).split("?");
  const values = new URLSearchParams(search);
  const keys = ["channel", ...controls.map((control) => control.name)];
  return {
    view: ["topics", "overview"].includes(name) ? name : "timeline",
    filters: Object.fromEntries(keys.map((key) => [key, values.get(key) ?? ""])),
  };
}

function show() {
  const { view, filters } = place();
  document.body.dataset.view = view;
  $("#timeline").hidden = view !== "timeline";
  $("#topics").hidden = view !== "topics";
  $("#heading").textContent = filters.channel || "Timeline";
  trouble();
  showChoices();
  for (const control of controls) control.value = filters[control.name];
  showTimeline(filters, { onNews, onLink });
  if (view === "topics") showTopics(refreshAbout);
  refreshOverview();
}

function showChoices() {
  const { view, filters } = place();
  const including = (known, chosen) => [...new Set([...known, chosen])].filter(Boolean);
  const links = including(about.channels, filters.channel).map((channel) =>
    make("a", { href: address("timeline", { channel }) }, channel),
  );
  const topics = including(about.topics, filters.topic).map((name) => new Option(name, name));
  replaceIfChanged($("#channels"), links);
  replaceIfChanged($("[name=topic]"), [new Option("Any topic", ""), ...topics]);
  $("[name=topic]").value = filters.topic;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === address(view, { channel: filters.channel }) ? "page" : null;
  }
}

/** Replacing a list takes the focus out of it, so that is done only when it has changed. */
function replaceIfChanged(parent, children) {
  const text = (elements) => [...elements].map((each) => each.textContent).join("\n");
  if (text(parent.children) !== text(children)) parent.replaceChildren(...children);
}

function showTitle() {
  document.title = `${unseen ? `(${unseen}) ` : ""}relay${about.device ? ` · ${about.device}` : ""}`;
}

async function refreshAbout() {
  try {
    about = await call("/page/about");
  } catch (error) {
    if (error.signedOut) trouble(error);
    return;
  }
  $("#device").textContent = about.device ? `${about.emoji} ${about.device}` : "";
  $("#home").hidden = $("#partial").hidden = !about.home;
  $("#partial").textContent = `This is what was created here or sent here. ${about.home} has the whole log.`;
  $("#home").textContent = `These are kept on ${about.home}, whose page shows the web: channels.`;
  showChoices();
  showTitle();
}

function onNews(notifications) {
  if (document.hidden) unseen += notifications.length;
  $("#announce").textContent = notifications[0].title;
  refreshAbout();
  showTitle();
}

function onLink(live) {
  const state = live ? "live" : "lost";
  if (live && $("#link").dataset.state === state) return;
  if (live) trouble();
  $("#link").dataset.state = state;
  $("#link").textContent = live ? "Live" : "Reconnecting";
  refreshAbout();
  refreshOverview();
}

let typing;
$("#filters").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    const chosen = Object.fromEntries(controls.map(({ name, value }) => [name, value]));
    history.replaceState(null, "", address("timeline", { ...place().filters, ...chosen }));
    show();
  }, TYPING_MS);
};

document.onkeydown = (event) => {
  const { key, code, target } = event;
  if (key === "Escape") target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select")) return;
  if ($("#timeline").hidden) return;
  // By position as well, since a Korean layout puts other letters on those keys.
  const direction = { j: 1, k: -1 }[key] ?? (/^[a-z]$/i.test(key) ? 0 : { KeyJ: 1, KeyK: -1 }[code]);
  if (direction) step(direction);
  if (key === "/") {
    event.preventDefault();
    controls[0].focus();
  }
};

document.onvisibilitychange = () => {
  unseen = 0;
  showTitle();
  refreshOverview();
};

onhashchange = () => {
  clearTimeout(typing);
  show();
};
setInterval(refreshOverview, REFRESH_MS);
show();
