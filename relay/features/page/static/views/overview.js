// The machinery of every device: the devices themselves, checks, jobs and inboxes.

import { FROM_FILES_MS, useCall } from "../api.js";
import { relative, t } from "../language.js";
import { Heading, Item, joined, List, Loaded, Section } from "../parts.js";
import { useHeard } from "../peers.js";
import { html } from "../vendor/preact.js";

const CHECKS = { new: [t("new"), "idle"], up: [t("up"), "good"], late: [t("late"), "warn"], down: [t("down"), "bad"] };
const LANES = { mailbox: t("mailbox lane"), push: t("push lane"), direct: t("direct lane") };
const RUNS = {
  succeeded: [(when) => t("succeeded {when}", { when }), "good"],
  running: [() => t("running"), "busy"],
  failed: [(when) => t("failed {when}", { when }), "bad"],
  interrupted: [(when) => t("interrupted {when}", { when }), "warn"],
  skipped: [(when) => t("skipped {when}", { when }), "warn"],
};

export function Overview({ status }) {
  const overview = useCall("page.overview", {}, { restMs: FROM_FILES_MS });
  const part = (title, empty, items) => html`
    <${Section} title=${title}><${Loaded} from=${overview}>${(data) => html`<${List} empty=${empty}>${data.devices.flatMap(items)}<//>`}<//><//>`;
  return html`
    <${Heading} title=${t("Overview")} />
    <div class="tiles">
      <${Section} title=${t("Devices")}>
        <${Loaded} from=${status}>${(data) => html`<${List}>${devices(data).map((device) => html`<${Item} ...${device} />`)}<//>`}<//>
      <//>
      ${part(t("Checks"), t("Nothing is watched."), ({ device, checks, unheard }) => [
        ...checks.map((check) => html`<${CheckItem} check=${check} />`),
        ...unheard.map((name) => html`<${Item} title=${name} detail=${t("{device} watches it, and has not told of it", { device })} />`),
      ])}
      ${part(t("Jobs"), t("No job is scheduled."), ({ device, jobs }) => jobs.map((job) => html`<${Job} device=${device} job=${job} />`))}
      ${part(t("Inboxes"), t("No agent has an inbox."), ({ device, inboxes }) => inboxes.map((inbox) => html`<${Inbox} device=${device} inbox=${inbox} />`))}
    </div>`;
}

/** Return the properties of an `Item` for each device, this one first. */
export function devices(status) {
  const parts = Object.entries({ telegram: status.telegram, ...status.parts });
  const problems = parts.filter(([, part]) => part.problem).map(([name, part]) => `${name}: ${part.problem}`);
  if (status.daemon_outdated) problems.push(t("Other code is installed. Run “relay service restart”."));
  const waiting = [status.untaken && t("{count} to take", { count: status.untaken }), status.queued_lines && t("{count} to post", { count: status.queued_lines })];
  const here = {
    name: status.device,
    title: `${status.emoji} ${status.device}`,
    detail: joined(t("this device"), ...waiting),
    note: problems.join("\n"),
    tone: problems.length ? "warn" : "good",
  };
  return [here, ...status.peers.map((each) => peer(each, status.telegram.problem))];
}

function peer({ name, emoji, last_seen: seen, awake, stopped, lane, backlog, problem, drift }, ownProblem) {
  const note = [problem !== ownProblem && problem, ...drift.map(({ text }) => text)].filter(Boolean).join("\n");
  const when = seen && relative(seen);
  const away = !seen ? t("never seen") : stopped ? t("stopped {when}", { when }) : t("asleep or off, last heard {when}", { when });
  const detail = joined(awake ? joined(t("awake"), LANES[lane]) : away, backlog && t("{count} to deliver", { count: backlog }));
  return { name, title: `${emoji} ${name}`, detail, note, tone: note ? "warn" : awake ? "good" : "idle" };
}

/** A row of some device. What a silent one last told is not green. */
function Row({ device, tone, facts, ...rest }) {
  const { isAway, age } = useHeard(device);
  return html`<${Item} tone=${isAway && (tone === "good" || tone === "busy") ? "idle" : tone} detail=${joined(...facts, age)} ...${rest} />`;
}

// Another device tells only when trouble begins or ends, so its other times would be out of date.

export function CheckItem({ check: { name, kind, state, expected, watcher, last_ping: last, down_since: since, detail } }) {
  const isAfar = Boolean(useHeard(watcher).age);
  const [words, tone] = CHECKS[state];
  const pinged = last ? t("last ping {when}", { when: relative(last) }) : t("no ping yet");
  const every = /^every (.+)/.exec(expected);
  const pace = every ? t("every {interval}", { interval: every[1] }) : kind === "device" ? t("always on") : expected;
  const facts = [words, pace, !(isAfar && state === "up") && pinged, t("watched by {device}", { device: watcher })];
  const cause = state === "down" && (detail || (last && last === since ? t("It reported a failure.") : t("It was not heard from in time.")));
  return html`<${Row} id="${watcher} ${name}" device=${watcher} tone=${tone} title=${name} facts=${facts} note=${cause} />`;
}

function Job({ device, job: { name, cron, last_outcome: outcome, last_run: last, last_slot: slot, last_detail: cause, retry_at: retry, next_run: next } }) {
  const isAfar = Boolean(useHeard(device).age);
  const [ran, tone] = RUNS[outcome] ?? [() => t("not run yet"), "idle"];
  const isFine = isAfar && tone !== "bad" && tone !== "warn";
  const then = retry ? t("tries again {when}", { when: relative(retry) }) : new Date(next) > Date.now() ? t("next run {when}", { when: relative(next) }) : cron;
  const facts = [device, isFine ? t("no trouble") : ran(outcome && relative(last ?? slot)), then];
  return html`<${Row} id="${device} ${name}" device=${device} tone=${isFine ? "good" : tone} title=${name} facts=${facts} note=${cause} />`;
}

function Inbox({ device, inbox: { agent, incoming, failed, causes } }) {
  const facts = [device, incoming ? t("{count} waiting", { count: incoming }) : t("nothing waiting"), failed && t("{count} failed", { count: failed })];
  return html`<${Row} id="${device} ${agent}" device=${device} tone=${failed ? "bad" : incoming ? "busy" : "idle"} title=${agent} facts=${facts} note=${causes.join("\n")} />`;
}
