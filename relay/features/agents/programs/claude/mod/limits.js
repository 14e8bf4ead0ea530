// Usage limits, after which Claude Code may go on by itself.

import { tell } from "./link.js";

// The menu that a limit opens comes within this time. A later one was asked for.
const MENU_MS = 3000;

// Whether Claude Code waits to go on, and whether it has said that it is about to.
let isWaiting = false;
let isResetting = false;
// The work that it would go on with was stopped, or relay has given it a prompt since.
let refusesReset = false;
let limitedAt = -Infinity;

export function refuseReset() {
  refusesReset = true;
}

export function forgetWait() {
  isWaiting = false;
}

// Only its notices say this. If their words change, relay prompts at the reset in its place.
export function readNotice($, message) {
  const text = message.content.map((block) => block.text ?? "").join("");
  if (/limit reached.* continue automatically/i.test(text)) isWaiting = true;
  if (/^automatic continue cancelled/i.test(text)) {
    isWaiting = false;
    tell($, "wait.cancelled", {});
  }
}

export function readNotification(type) {
  if (type.startsWith("quota_auto_resume_")) isWaiting = false;
  isResetting ||= type === "quota_auto_resume_fired";
}

// Returns "reset" or "refused" for the prompt with which Claude Code goes on. After a sleep it
// waits for Enter, and gives no notification.
export function resetIn({ origin, text }) {
  if (origin.kind !== "auto-continuation" || !(isResetting || /limit has reset/.test(text))) return;
  isResetting = false;
  return refusesReset ? "refused" : "reset";
}

// Returns what the daemon must know of a turn that has met a limit. Too many requests in a minute
// fail under the same name, and are none.
export async function limitIn($, failure) {
  if (failure?.error !== "rate_limit" || failure.last_assistant_message?.startsWith("API Error")) {
    return;
  }
  refusesReset = false;
  limitedAt = Date.now();
  return { rateLimits: (await $.session.usage()).rateLimits, continues: isWaiting };
}

// With a far reset, Claude Code opens this menu by itself, and runs nothing until it is closed.
export function isUnaskedMenu() {
  return Date.now() - limitedAt < MENU_MS;
}
