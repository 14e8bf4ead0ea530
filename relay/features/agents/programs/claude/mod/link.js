// The line to relay's daemon. Events are numbered, and kept until the daemon has accepted them.

const socketPath = "SOCKET";
const unsentFolder = "UNSENT";
export const RETRY_MS = 1000;
const LONGEST_CALL_MS = 600_000;
// Only these may be dropped while the daemon is away. A long backlog would delay a result.
const PROGRESS = new Set(["step", "words", "todos", "usage"]);
const MOST_PROGRESS = 200;

const id = crypto.randomUUID();
// `pid` is Claude Code's. A headless run has none here, and so never joins. The others are the
// numbers of the last event that was made, and of the last that was accepted.
export const link = { pid: undefined, made: 0, accepted: 0 };
const unsent = [];
let sending;

function encode(fields) {
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  return JSON.stringify({ pid: link.pid, link: id, ...fields }, wellFormed);
}

export async function post($, path, fields) {
  const init = { method: "POST", body: encode(fields), socketPath, timeoutMs: LONGEST_CALL_MS };
  const response = await $.http.fetch(`http://relay${path}`, init);
  if (response.status >= 500) throw new Error(response.text);
  return response.ok ? JSON.parse(response.text) : {};
}

export function tell($, name, data) {
  if (link.pid === undefined) return;
  unsent.push({ number: ++link.made, name, data });
  // The first may be on its way.
  const progress = unsent.slice(1).filter((event) => PROGRESS.has(event.name));
  if (progress.length > MOST_PROGRESS) unsent.splice(unsent.indexOf(progress[0]), 1);
  sending ??= send($);
}

async function send($) {
  while (unsent.length) {
    try {
      await post($, "/event", unsent[0]);
      link.accepted = unsent.shift().number;
    } catch {
      await $.clock.sleep(RETRY_MS);
    }
  }
  sending = undefined;
}

export async function flush() {
  while (sending) await sending;
}

// Claude Code is about to exit, and allows little time. The daemon reads the file if it is left.
export async function leave($) {
  const file = `${unsentFolder}/${link.pid}.json`;
  await $.fs.write(file, `[${unsent.map(encode)}]`);
  await Promise.race([flush(), $.clock.sleep(300)]);
  if (!unsent.length) await $.fs.remove(file);
}
