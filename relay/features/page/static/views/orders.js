// A message as a row: how it stands, and what can be done to it.

import { address } from "../address.js";
import { clock, t } from "../language.js";
import { Act, Form, Item, joined, Opener } from "../parts.js";
import { useHeard } from "../peers.js";
import { html, useState } from "../vendor/preact.js";

export const KINDS = { 명령: t("Order"), 결과: t("Result"), 알림: t("Notice"), 상태: t("Update") };
export const ACTIVITIES = {
  working: [t("working"), "busy"],
  blocked: [t("waiting for you"), "warn"],
  limited: [t("at its usage limit"), "warn"],
  stalled: [t("stalled"), "warn"],
  stopping: [t("stopping"), "busy"],
};
const STAGES = { queued: t("queued"), sent: t("on its way"), delivered: t("delivered"), taken: t("taken") };
const FAILURES = { expired: t("expired"), refused: t("refused by Telegram"), unreachable: t("not sent"), uncertain: t("not sent") };
// Each one's label, and what is said once it has been asked for.
const ACTIONS = {
  go_on: [t("Go on"), t("Asked it to go on.")],
  hand_over: [t("Hand over"), t("Asked to hand it over.")],
  retry: [t("Retry"), t("Asked to try it again.")],
  cancel: [t("Cancel"), t("Asked to cancel it.")],
  stop: [t("Stop"), t("Asked to stop it.")],
  close: [t("Close"), t("Asked to close it.")],
  dismiss: [t("Dismiss"), t("Dismissed.")],
  answer: [t("Answer"), t("Answered.")],
};

/** Return how a message stands, in words and as a colour. */
export function standing({ type, state, detail, activity, dealt_with: dealt, actions }) {
  if (activity) return ACTIVITIES[activity] ?? [activity, "busy"];
  if (actions.includes("answer")) return [t("waiting for you"), "warn"];
  if (detail === "cancelled") return [t("cancelled"), "idle"];
  if (detail === "joined") return [t("joined the turn"), "good"];
  if (state === "FAILED" && dealt) return [dealt === "dismissed" ? t("failed, dismissed") : t("failed, retried"), "idle"];
  if (state === "FAILED") return [FAILURES[detail] ?? t("failed"), "bad"];
  if (state === "COMPLETED") return type === "명령" ? [t("done"), "good"] : [null, "idle"];
  return [STAGES[detail], "busy"];
}

/** Return `{ age, notes }`: how old the news of a row is, and the lines that explain it. */
export function useExplanation(row) {
  const { isAway, age } = useHeard(row.on ?? (row.is_unfinished ? row.target : null));
  const resumes = row.resumes_at ? t("It goes on by itself at {time}.", { time: clock(row.resumes_at) }) : t("relay keeps trying until that lifts.");
  const notes = [
    row.why,
    row.activity === "limited" && resumes,
    row.actions.includes("close") && !row.actions.includes("answer") && t("Nothing can stop the reader that took it. Close ends only the order."),
    row.asked && ACTIONS[row.asked][1],
    isAway && (row.asked || row.activity === "stopping") && t("That is done when its device wakes."),
  ];
  return { isAway, age: row.is_unfinished && age, notes: notes.filter(Boolean).join("\n") };
}

export const linkTo = ({ id, on }) => address("message", { id, on });

export function MessageItem({ row }) {
  const [words, tone] = standing(row);
  const { isAway, age, notes } = useExplanation(row);
  const files = row.file_count > 0 && `📎 ${row.file_count}`;
  return html`
    <${Item} id=${row.id} tone=${isAway && tone === "busy" ? "idle" : tone} title=${row.text || t("(no text)")} href=${linkTo(row)} at=${row.created_at}
      detail=${joined(row.type !== "명령" && KINDS[row.type], `${row.source} → ${row.worker}`, words, files, age)} note=${notes}
      below=${html`<${Answer} row=${row} />`}>
      <${Actions} row=${row} />
    <//>`;
}

const request = ({ id, attempt, on }, action) => ({ id, attempt, on, action });

export function Actions({ row }) {
  const [isChoosing, setChoosing] = useState(false);
  const button = (action, label, heir) => html`
    <${Act} key=${heir ?? action} name="page.steer" fields=${{ ...request(row, action), heir }} done=${ACTIONS[action][1]}
      then=${() => setChoosing(false)}>${label}<//>`;
  const offered = row.actions.filter((action) => action !== "answer" && action !== row.asked);
  return html`
    ${offered.map((action) => action === "hand_over"
      ? html`<${Opener} key=${action} open=${isChoosing} set=${setChoosing}>${ACTIONS[action][0]}<//>`
      : button(action, ACTIONS[action][0]))}
    ${isChoosing && offered.includes("hand_over") && html`
      <p class="heirs">
        ${row.heirs.length ? row.heirs.map((heir) => button("hand_over", t("To {agent}", { agent: heir }), heir)) : t("No other agent can take it now.")}
      </p>`}`;
}

/** The form for a 명령 by which a worker asks something. */
export function Answer({ row }) {
  const [label, done] = ACTIONS.answer;
  return row.actions.includes("answer") && !row.asked && html`
    <${Form} class="in-words" id="answer ${row.id}" name="page.steer" fields=${({ text }) => ({ ...request(row, "answer"), text })} buttons=${[label]} done=${done}>
      ${(bind) => html`<input ...${bind("text")} required autocomplete="off" placeholder=${t("Your answer")} aria-label=${t("Your answer")} />`}
    <//>`;
}
