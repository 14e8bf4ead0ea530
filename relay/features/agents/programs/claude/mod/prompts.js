// relay's prompts: one that begins a turn, and the owner's additions to a turn that runs.
//
// Nothing can take a prompt out of Claude Code's queue, and one that is blocked there takes the
// prompts behind it along. So an addition is held here until a round of tool calls has ended.

import { tell } from "./link.js";
import { turn } from "./turn.js";

// Time for an addition to reach the queue, which Claude Code reads as soon as the hook returns.
const QUEUEING_MS = 50;
const STOPPED = "relay: this message has been stopped.";

// A prompt is queued, entering or over. An addition is held or queued.
let prompt;
const additions = new Set();
// Prompts that were stopped while they waited in Claude Code's queue, by their text.
const withdrawn = new Set();

export function submit($, request) {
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

export async function add($, request) {
  if (request.turn !== turn.id) return tell($, "declined", { offer: request.offer });
  const own = { ...request, stage: "held" };
  additions.add(own);
  // Claude Code refuses a prompt that is submitted from a hook which its turn waits on.
  await new Promise((resolve) => (own.release = resolve));
  const { drop } = await $.prompt
    .submit({ text: own.text, asUser: true, wait: false })
    .catch((error) => ({ drop: String(error) }));
  additions.delete(own);
  if (drop !== undefined) tell($, "declined", { offer: own.offer, why: drop || "it was blocked" });
  else if (own.turn === turn.id) tell($, "prompt.submit", { turnId: own.turn, cause: causeOf(own) });
}

export async function releaseAdditions($) {
  const held = [...additions].filter((own) => own.stage === "held");
  for (const own of held) {
    own.stage = "queued";
    own.release();
  }
  if (held.length) await $.clock.sleep(QUEUEING_MS);
}

export function declineAdditions($) {
  for (const own of additions) {
    if (own.stage === "held" && additions.delete(own)) tell($, "declined", { offer: own.offer });
  }
}

// Returns false if it is too late, and the daemon is about to hear what came of the message.
export function takeBack(messageId) {
  const addition = [...additions].find((own) => own.message_id === messageId);
  if (addition) return addition.stage === "held" && additions.delete(addition);
  if (prompt?.message_id !== messageId) return true;
  if (prompt.stage === "queued") withdrawn.add(prompt.text);
  return prompt.stage !== "entering";
}

// Says why a prompt must not enter. Only here does Claude Code tell in which mode it would run.
export async function obstacle($, e) {
  if (withdrawn.delete(e.prompt)) return STOPPED;
  const isThis = (own) => own?.stage === "queued" && e.prompt.includes(own.text.split("\n")[0]);
  const addition = [...additions].find(isThis);
  if (addition && addition.turn !== turn.id) return "relay: this message will have its own turn.";
  if (addition || !isThis(prompt)) return;
  prompt.stage = "entering";
  if (prompt.has_consent || e.permission_mode !== "bypassPermissions") return;
  if ((await $.settings.read({ key: "crossSessionInbound" })) === "accept") return;
  prompt.needs_consent = true;
  return "relay: permissions are bypassed here, so your phone is asked about this message first.";
}

export function claimTurn() {
  if (prompt?.stage !== "entering") return;
  prompt.stage = "over";
  turn.cause = causeOf(prompt);
}

export function causeOf(request) {
  return { kind: "relay", text: request.message_id };
}
