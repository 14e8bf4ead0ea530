// Devices, open commands, inboxes, the board and jobs.

import { $, call, make, relative, timeOf } from "./common.js";

const PENDING_MS = 1_000;
// Beside the timeline, each card is cut to this many rows.
const FEW_ROWS = 5;

let loading = false;
let soon;

/** Bring the overview up to date, if it can be seen. What cannot be refreshed is dimmed. */
export async function refreshOverview() {
  if (loading || document.hidden || !$("#overview").offsetParent) return;
  loading = true;
  try {
    const { parts } = await call("/page/overview");
    const cards = parts.map(card);
    clearTimeout(soon);
    if (parts.some((part) => part.pending)) soon = setTimeout(refreshOverview, PENDING_MS);
    // Leaving equal content alone keeps a selection, and a screen reader's place.
    const same = cards.map((each) => each.outerHTML).join("") === $("#parts").innerHTML;
    if (!same) $("#parts").replaceChildren(...cards);
    $("#parts").classList.remove("stale");
  } catch {
    $("#parts").classList.add("stale");
  } finally {
    loading = false;
  }
}

function card({ title, rows, more, note, problem, as_of: asOf }) {
  const shown = document.body.dataset.view === "overview" ? rows : rows.slice(0, FEW_ROWS);
  const left = more + rows.length - shown.length;
  const rest = shown === rows ? `and ${left} more` : make("a", { href: "#overview" }, `and ${left} more`);
  return make(
    "section",
    { className: "card", ariaLabel: title },
    make("h2", {}, title),
    rows.length && make("ul", {}, ...shown.map(row)),
    left && make("p", { className: "muted" }, rest),
    note && make("p", { className: "muted" }, note, asOf && ", ", asOf && timeOf(asOf, relative(asOf))),
    problem && make("p", { className: "problem" }, problem),
  );
}

function row({ label, detail, tone, time }) {
  return make(
    "li",
    { className: tone },
    make("bdi", {}, label),
    time && timeOf(time, relative(time)),
    detail && make("small", {}, detail),
  );
}
