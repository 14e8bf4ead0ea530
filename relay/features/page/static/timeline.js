// The list of notifications: the whole log, or what one channel was sent.

import { $, address, call, make, query, timeOf, trouble } from "./common.js";
import { follow } from "./feed.js";

// A page that stays open for weeks must not grow for ever. "Show older" brings them back.
const MOST_KEPT = 500;
const list = $("#entries");
const clock = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

let filters;
let stop = () => {};

/** Show the notifications that fit, and keep them up to date. */
export function showTimeline(wanted, { onNews, onLink }) {
  if (filters && query(wanted) === query(filters)) return;
  stop();
  filters = wanted;
  stop = follow(filters, {
    onLost: () => onLink(false),
    onUpdate(update, first) {
      onLink(true);
      add(update, first);
      if (!first && update.notifications.length) onNews(update.notifications);
    },
  });
}

function add({ notifications, reset, more }, first) {
  const entries = notifications.map(entry);
  if (reset) {
    list.replaceChildren();
    $("#older").hidden = !more;
  }
  if (!first) entries.forEach((each) => each.classList.add("new"));
  list.prepend(...entries);
  const surplus = [...list.querySelectorAll("article")].slice(MOST_KEPT);
  if (entries.length && surplus.length && surplus[0].getBoundingClientRect().top >= innerHeight) {
    surplus.forEach((each) => each.remove());
    $("#older").hidden = false;
  }
  tidy();
}

$("#older").onclick = async () => {
  const last = list.lastElementChild;
  try {
    const page = await call(`/page/older?${query({ ...filters, before: last.dataset.id })}`);
    if (last !== list.lastElementChild) return; // The list has changed meanwhile.
    const entries = page.notifications.map(entry);
    list.append(...entries);
    $("#older").hidden = !page.more;
    tidy();
    entries[0]?.focus({ preventScroll: true });
  } catch (error) {
    trouble(error);
  }
};

/** Put a heading above each day, and explain an empty list. */
function tidy() {
  list.querySelectorAll(":scope > h2").forEach((heading) => heading.remove());
  let previous;
  for (const each of [...list.children]) {
    const { day } = each.dataset;
    if (day !== previous) each.before(make("h2", {}, dayName(new Date(day))));
    previous = day;
  }
  const { channel, ...narrowed } = filters;
  const hint = channel ? `--push-channel ${channel}` : "";
  $("#nothing").hidden = list.children.length > 0;
  $("#nothing").replaceChildren(
    ...(query(narrowed)
      ? ["Nothing matches."]
      : ["Nothing yet. Try ", make("code", {}, `relay notify create --title Hello ${hint}`.trim())]),
  );
}

function dayName(day) {
  const ago = Math.round((new Date().setHours(0, 0, 0, 0) - day) / 86_400_000);
  return ["Today", "Yesterday"][ago] ?? day.toLocaleDateString([], { dateStyle: "full" });
}

function entry(notification) {
  const { id, title, severity, topic, source, device, created_at: time } = notification;
  // The daemon has cleaned this HTML, and the page's policy would run no script in it.
  const body = make("div", { className: "body", innerHTML: notification.html });
  const origin = [source, device].filter(Boolean).join(" · ");
  const article = make(
    "article",
    { className: severity, tabIndex: -1 },
    timeOf(time, clock.format(new Date(time))),
    make("h3", {}, severity !== "info" && make("span", { className: "badge" }, severity), make("bdi", {}, title)),
    body,
    make(
      "footer",
      {},
      topic && make("a", { className: "chip", href: address("timeline", { topic }) }, topic),
      make("bdi", {}, origin),
      (notification.cut || notification.has_metadata) && expander(notification, body),
    ),
  );
  Object.assign(article.dataset, { id, day: new Date(time).toDateString() });
  return article;
}

function expander({ id, html, cut, has_metadata: hasMetadata }, body) {
  const label = cut ? "Show all" : "Details";
  const button = make("button", { className: "plain", ariaExpanded: "false" }, label);
  button.onclick = async () => {
    const opening = button.ariaExpanded === "false";
    try {
      const shown = opening ? await call(`/page/whole?${query({ id })}`) : { html };
      body.innerHTML = shown.html;
      if (opening && hasMetadata) body.append(make("pre", {}, shown.metadata));
      button.ariaExpanded = String(opening);
      button.textContent = opening ? "Show less" : label;
    } catch (error) {
      trouble(error);
    }
  };
  return button;
}

/** Move the focus to the next notification, or with -1 to the one before. */
export function step(direction) {
  const entries = [...list.querySelectorAll("article")];
  const at = entries.indexOf(document.activeElement.closest("article"));
  entries[at < 0 ? 0 : at + direction]?.focus();
}

list.onkeydown = ({ key, target }) => {
  if (key === "Enter" && target.matches("article")) target.querySelector("button")?.click();
};
