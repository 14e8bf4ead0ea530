// The running turn, what began it, and the work that it leaves in the background.

import { tell } from "./link.js";

// `cause` is of the turn that is about to begin, and `failure` of the one that is about to end.
// `wasRefused` says that nothing has followed a permission prompt. After a No at the keyboard the
// turn just ends, with the reason "answer".
export const turn = { id: undefined, cause: undefined, failure: undefined, wasRefused: false };

// As the last turn listed them, and this one has added to them.
let tasks = [];
let crons = [];
// Work that was stopped. The notice of its end would wake the model again.
const halted = new Set();

export function turnBegan($, e) {
  tell($, "turn.start", { turnId: e.turnId, cause: turn.cause });
  Object.assign(turn, { id: e.turnId, cause: undefined, failure: undefined, wasRefused: false });
}

export function turnEnded($, e, limit) {
  const { wasRefused, failure } = turn;
  turn.id = undefined;
  tell($, "turn.complete", { ...e, wasRefused, failure, tasks: [...tasks], crons, ...limit });
}

// An interrupted turn has no Stop to list its work, and its command goes on in the background.
export function noteWork(response) {
  const { backgroundTaskId, status, agentId, taskId } = response ?? {};
  const id = backgroundTaskId ?? (status === "async_launched" && (agentId ?? taskId));
  if (id) tasks.push({ id });
}

// Tells of work that was begun with no turn, as of a turn that did nothing else.
export function leaveWork($, cause, ids) {
  const turnId = crypto.randomUUID();
  tasks.push(...ids.map((id) => ({ id })));
  tell($, "turn.start", { turnId, cause });
  tell($, "turn.complete", { turnId, reason: "answer", answer: "", tasks: [...tasks], crons });
}

export function listWork(stop) {
  tasks = [...(stop.background_tasks ?? [])];
  crons = stop.session_crons ?? [];
}

export async function endWork($, work) {
  const [, id] = work.split("schedule:");
  halted.add(work);
  await $.tool.call(id ? { tool: "CronDelete", id } : { tool: "TaskStop", task_id: work });
  tasks = tasks.filter((task) => task.id !== work);
  crons = crons.filter((cron) => cron.id !== id);
}

export function isOfHaltedWork({ origin, text }) {
  const ids = [...text.matchAll(/<task-id>([^<]+)</g)].map(([, id]) => id);
  return origin.kind === "task-notification" && ids.length > 0 && ids.every((id) => halted.has(id));
}
