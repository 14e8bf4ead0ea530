// relay's mod for Claude Code. `relay agent install` writes this file, and replaces any change.
//
// It tells relay's daemon what happens in the conversation, and does what the daemon asks. While
// the daemon is away it keeps its events, and Claude Code works as it would without it.

const socketPath = "SOCKET";
const RETRY_MS = 1000;
const LONGEST_CALL_MS = 600_000;
const MOST_UNSENT = 2000;

const link = crypto.randomUUID();
// Claude Code's pid. A headless run has none here, and so never joins.
let pid;

// The events that the daemon has not accepted, and the numbers of the last made and last accepted.
const unsent = [];
let made = 0;
let accepted = 0;
let sending;

// The running turn, and what is known of the one that is about to begin or has just failed.
let turnId, cause, failure;
// The work in the background, as the last turn listed it and this one has added to it.
let tasks = [];
let crons = [];
// relay's last prompt, and whether Claude Code is about to go on after a usage limit.
let prompt;
let isResetting = false;
let refusesReset = false;
// Prompts that were stopped while they waited in Claude Code's queue, by their text.
const withdrawn = new Set();
// Background work that was stopped. The notice of its end would wake the model again.
const halted = new Set();
// The permission prompts that are open, by relay's key.
const permissions = new Map();
// Whether nothing has followed the last of them. After a No at the keyboard the turn just ends,
// with the reason "answer".
let wasRefused = false;

async function post($, path, fields) {
  const body = JSON.stringify({ pid, link, ...fields }, (_, value) =>
    typeof value === "string" ? value.toWellFormed() : value,
  );
  const init = { method: "POST", body, socketPath, timeoutMs: LONGEST_CALL_MS };
  const response = await $.http.fetch(`http://relay${path}`, init);
  if (response.status >= 500) throw new Error(response.text);
  return response.ok ? JSON.parse(response.text) : {};
}

// Waits inside a call of Claude Code's, which does not count against a handler's time.
async function pause($) {
  await $.process.run(["sleep", "2"]);
}

function tell($, name, data) {
  if (pid === undefined) return;
  unsent.push({ number: ++made, name, data });
  if (unsent.length > MOST_UNSENT) unsent.splice(MOST_UNSENT / 2, 1);
  sending ??= send($);
}

async function send($) {
  while (unsent.length) {
    try {
      await post($, "/event", unsent[0]);
      accepted = unsent.shift().number;
    } catch {
      await $.clock.sleep(RETRY_MS);
    }
  }
  sending = undefined;
}

async function hello($) {
  const own = await $.process.hookEnv();
  pid = Number(own.CLAUDE_PID);
  const { state } = await $.session.info();
  tell($, "hello", {
    session_id: await $.session.id(),
    cwd: await $.session.cwd(),
    variables: { ...own, RELAY_AGENT: (await $.env.get("RELAY_AGENT")) ?? "" },
    is_idle: turnId === undefined && (state?.status ?? "idle") === "idle",
  });
}

async function serve($) {
  for (;;) {
    try {
      while (sending) await sending;
      const request = await post($, "/next", { accepted, offers: prompt ? [prompt.offer] : [] });
      if (request.kind === "Prompt") submit($, request);
      else if (request.kind === "Interrupt") await interrupt($, request);
      else if (request.kind === "Halt") await halt($, request);
      else if (request.kind === "Hello") await hello($);
      else if (request.kind !== "Again") await $.clock.sleep(RETRY_MS);
    } catch {
      await $.clock.sleep(RETRY_MS);
    }
  }
}

function submit($, request) {
  const own = (prompt = { ...request, stage: "queued" });
  const decline = (why) => {
    own.stage = "over";
    const { offer, needs_consent } = own;
    tell($, "declined", { offer, why: needs_consent ? "" : why, needs_consent });
  };
  $.prompt.submit({ text: own.text, ...(own.as_user && { asUser: true }) }).then(
    (result) => result.drop !== undefined && decline(result.drop || "a hook blocked the prompt"),
    (error) => decline(String(error)),
  );
}

async function interrupt($, request) {
  await $.turn.abort({ turnId: request.turn });
  await $.clock.sleep(100);
}

async function halt($, { message_id, background, was_limited, note }) {
  if (prompt?.message_id === message_id) {
    // Its turn is beginning, and the daemon will ask to interrupt that.
    if (prompt.stage === "entering") return $.clock.sleep(100);
    if (prompt.stage === "queued") withdrawn.add(prompt.text);
  }
  refusesReset ||= was_limited;
  for (const work of background) {
    const [, id] = work.split("schedule:");
    halted.add(work);
    await $.tool.call(id ? { tool: "CronDelete", id } : { tool: "TaskStop", task_id: work });
    tasks = tasks.filter((task) => task.id !== work);
    crons = crons.filter((cron) => cron.id !== id);
  }
  // Claude Code has told the model that an interrupted command is still running.
  const content = [{ type: "text", text: note }];
  if (note) $.session.append({ message: { type: "user", content } }).catch(() => {});
  tell($, "halted", { message_id, background });
}

function isOfHaltedWork({ origin, text }) {
  const ids = [...text.matchAll(/<task-id>([^<]+)</g)].map(([, id]) => id);
  return origin.kind === "task-notification" && ids.length > 0 && ids.every((id) => halted.has(id));
}

// Only here does Claude Code say in which mode a prompt would run.
async function obstacle($, e) {
  if (withdrawn.delete(e.prompt)) return "relay: this message has been stopped.";
  if (prompt?.stage !== "queued" || !e.prompt.includes(prompt.text.split("\n")[0])) return;
  prompt.stage = "entering";
  if (prompt.has_consent || e.permission_mode !== "bypassPermissions") return;
  if ((await $.settings.read({ key: "crossSessionInbound" })) === "accept") return;
  prompt.needs_consent = true;
  return "relay: permissions are bypassed here, so your phone is asked about this message first.";
}

function closePermissions($, isOver) {
  for (const [key, open] of permissions) {
    if (isOver(open) && permissions.delete(key)) tell($, "permission.over", { key });
  }
}

async function decide($, e, next) {
  const { tool_name, tool_input, permission_suggestions: suggestions } = e;
  const permission = { key: crypto.randomUUID(), tool_name, tool_input, suggestions };
  const close = () => closePermissions($, (open) => open.key === permission.key);
  permissions.set(permission.key, { ...permission });
  next.signal.addEventListener("abort", close);
  wasRefused ||= !e.agent_id;
  // The user's own hooks decide first, while the prompt already shows.
  const result = await next(e);
  if (result?.decision) permissions.delete(permission.key);
  if (!permissions.has(permission.key)) return result;
  tell($, "permission", permission);
  const number = made;
  while (permissions.has(permission.key)) {
    try {
      const reply = await post($, "/decision", { permission, after: number });
      if (reply.kind === "Again") continue;
      if (!reply.decision) break;
      close();
      return { ...result, decision: reply.decision };
    } catch {
      await pause($);
    }
  }
  return result;
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    const started = await next(e);
    if (e.isInteractive) {
      await hello($);
      void serve($);
    }
    return started;
  });

  on("classic.SessionStart", async ($, e, next) => {
    if (pid !== undefined && !e.agent_id && e.source !== "startup" && e.source !== "compact") {
      await hello($);
    }
    return next(e);
  });

  on("prompt.submit", ($, e, next) => {
    const isReset = isResetting && e.origin.kind === "auto-continuation";
    isResetting &&= !isReset;
    if (isReset ? refusesReset : isOfHaltedWork(e)) {
      return { drop: "relay: that order has been stopped." };
    }
    const heard = { kind: isReset ? "reset" : e.origin.kind, text: e.text.slice(0, 4000) };
    if (!e.turnId) cause = heard;
    else if (e.turnId === turnId) tell($, "prompt.submit", { turnId, cause: heard });
    return next(e);
  });

  on("classic.UserPromptSubmit", async ($, e, next) => {
    const block = await obstacle($, e);
    return block ? { block, suppressOriginalPrompt: true } : next(e);
  });

  on("classic.Notification", ($, e, next) => {
    isResetting ||= e.notification_type === "quota_auto_resume_fired";
    return next(e);
  });

  on("turn.start", ($, e, next) => {
    if (e.agentId) return next(e);
    if (prompt?.stage === "entering") {
      prompt.stage = "over";
      cause = { kind: "relay", text: prompt.message_id };
    }
    tell($, "turn.start", { turnId: e.turnId, cause });
    turnId = e.turnId;
    cause = failure = undefined;
    wasRefused = false;
    return next(e);
  });

  on("classic.PostToolUse", ($, e, next) => {
    // An interrupted turn has no Stop to list its work, and its command goes on in the background.
    const { backgroundTaskId, status, agentId, taskId } = e.tool_response ?? {};
    const id = backgroundTaskId ?? (status === "async_launched" && (agentId ?? taskId));
    if (id) tasks.push({ id });
    wasRefused &&= Boolean(e.agent_id);
    const call = JSON.stringify([e.tool_name, e.tool_input]);
    closePermissions($, (open) => JSON.stringify([open.tool_name, open.tool_input]) === call);
    return next(e);
  });

  on("classic.Stop", ($, e, next) => {
    if (e.agent_id) return next(e);
    tasks = [...(e.background_tasks ?? [])];
    crons = e.session_crons ?? [];
    wasRefused = false;
    return next(e);
  });

  on("classic.StopFailure", ($, e, next) => {
    if (!e.agent_id) failure = e;
    refusesReset &&= e.error !== "rate_limit";
    return next(e);
  });

  on("turn.complete", ($, e, next) => {
    if (e.agentId) return next(e);
    turnId = undefined;
    tell($, "turn.complete", { ...e, wasRefused, failure, tasks: [...tasks], crons });
    return next(e);
  });

  on("session.state", ($, e, next) => {
    if (e.status === "waiting") for (const open of permissions.values()) open.wasShown = true;
    else closePermissions($, (open) => open.wasShown || e.status === "idle");
    tell($, "session.state", e);
    return next(e);
  });

  on("classic.PermissionRequest", ($, e, next) => (pid ? decide($, e, next) : next(e)));
}
