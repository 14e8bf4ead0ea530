// The machinery: devices, checks, jobs and inboxes.

import { FROM_FILES_MS, useCall } from "../api.js";
import { Heading, Item, joined, List, Loaded, relative, Section } from "../parts.js";
import { html } from "../vendor/preact.js";

const CHECK_TONES = { up: "good", late: "warn", down: "bad" };
const JOB_TONES = { succeeded: "good", running: "busy", failed: "bad", interrupted: "warn" };

export function Overview({ status, needs }) {
  const jobs = useCall("jobs.list_jobs", {}, { restMs: FROM_FILES_MS });
  const inboxes = useCall("inbox.list_inboxes", { limit: 0 }, { restMs: FROM_FILES_MS });
  const part = (title, from, empty, items) => html`
    <${Section} title=${title}><${Loaded} from=${from}>${(data) => html`<${List} empty=${empty}>${items(data)}<//>`}<//><//>`;
  return html`
    <${Heading} title="Overview" />
    <div class="tiles">
      ${part("Devices", status, "", (data) => devices(data).map((device) => html`<${Item} ...${device} />`))}
      ${part("Checks", needs.checks, "Nothing is watched.", (data) => data.checks.map((check) => html`<${CheckItem} check=${check} />`))}
      ${part("Jobs", jobs, "None run here.", (data) => data.jobs.map(job))}
      ${part("Inboxes", inboxes, "No agent has an inbox here.", (data) => data.inboxes.map(inbox))}
    </div>`;
}

/** Return the properties of an `Item` for each device, this one first. */
export function devices(status) {
  const parts = Object.entries({ telegram: status.telegram, ...status.parts });
  const problems = parts.filter(([, part]) => part.problem).map(([name, part]) => `${name}: ${part.problem}`);
  if (status.daemon_outdated) problems.push("Other code is installed. Run “relay service restart”.");
  const here = {
    name: status.device,
    title: `${status.emoji} ${status.device}`,
    detail: joined("this device", status.untaken && `${status.untaken} to take`, status.queued_lines && `${status.queued_lines} to post`),
    note: problems.join("\n"),
    tone: problems.length ? "warn" : "good",
  };
  return [here, ...status.peers.map((each) => peer(each, status.telegram.problem))];
}

function peer({ name, emoji, last_seen: seen, awake, stopped, lane, backlog, problem, drift }, ownProblem) {
  const note = [problem !== ownProblem && problem, ...drift.map(({ text }) => text)].filter(Boolean).join("\n");
  const away = seen ? `${stopped ? "stopped" : "asleep or off, last heard"} ${relative(seen)}` : "never seen";
  const detail = joined(awake ? joined("awake", lane && `${lane} lane`) : away, backlog && `${backlog} to deliver`);
  return { name, title: `${emoji} ${name}`, detail, note, tone: note ? "warn" : awake ? "good" : "idle" };
}

export function CheckItem({ check: { name, state, expected, watcher, last_ping: last } }) {
  const detail = joined(state, expected, last ? `last heard ${relative(last)}` : "never heard", watcher && `watched by ${watcher}`);
  return html`<${Item} tone=${CHECK_TONES[state]} title=${name} detail=${detail} />`;
}

function job({ name, last_outcome: outcome, last_detail: cause, retry_at: retry, next_run: next }) {
  const tone = JOB_TONES[outcome];
  const detail = outcome ? `last run: ${outcome}` : "not run yet";
  return html`<${Item} tone=${tone} title=${name} detail=${detail} note=${tone !== "good" && cause} at=${retry ?? next} />`;
}

function inbox({ agent, incoming, failed }) {
  const detail = joined(incoming ? `${incoming} waiting` : "nothing waiting", failed && `${failed} failed`);
  return html`<${Item} tone=${failed ? "bad" : incoming ? "busy" : "idle"} title=${agent} detail=${detail} />`;
}
