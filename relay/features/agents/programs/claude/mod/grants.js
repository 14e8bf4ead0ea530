// What "Allow all like this" has granted, and taking it back when its conversation ends.
//
// Claude Code keeps a session's rules through /clear, and lets a mod remove them only in the answer
// to a permission prompt. So until there has been one, each call that it would allow gets a prompt.
// If no old grant can be the cause, the mod allows it at once. Otherwise a person decides.

const SHELLS = ["Bash", "PowerShell"];
const EDITORS = ["Edit", "MultiEdit", "NotebookEdit", "Write"];

// The changes that would undo the grants of this conversation, and those of earlier ones.
let current = [];
let outlived = [];
// The calls that get a prompt only so that it can be answered.
const harmless = new Set();

function undoing(grant, e) {
  if (grant.type === "addRules") return { ...grant, type: "removeRules" };
  if (grant.type === "addDirectories") return { ...grant, type: "removeDirectories" };
  return { ...grant, mode: e.permission_mode === "auto" ? "auto" : "default" };
}

function mayCause(undo, { tool, input }, verdict, cwd) {
  if (undo.mode) return SHELLS.includes(tool) || EDITORS.includes(tool);
  // A verdict names only one of a compound command's rules, and a rule for Read covers Grep too.
  if (undo.rules) return Boolean(verdict.rule) && !tool.startsWith("mcp__relay__");
  const outside = undo.directories.filter((folder) => !`${folder}/`.startsWith(`${cwd}/`));
  const path = input?.file_path ?? input?.path ?? cwd;
  const isAtHome = `${path}/`.startsWith(`${cwd}/`) && !JSON.stringify(input).includes("..");
  return outside.length > 0 && (SHELLS.includes(tool) || !isAtHome);
}

export function endGrants() {
  outlived = [...outlived, ...current];
  current = [];
}

// The user has chosen another mode, which is theirs to keep.
export function modeChanged({ value }) {
  if (value === "acceptEdits") return;
  current = current.filter((undo) => !undo.mode);
  outlived = outlived.filter((undo) => !undo.mode);
}

export async function checked($, e, verdict) {
  if (!outlived.length || verdict.decision !== "allow" || !e.tool_use_id) return verdict;
  const cwd = await $.session.cwd();
  if (!outlived.some((undo) => mayCause(undo, e, verdict, cwd))) {
    if (e.agentId || e.approver !== "person") return verdict;
    harmless.add(JSON.stringify([e.tool, e.input]));
  }
  return { decision: "ask", reason: "What you allowed by phone was for an earlier conversation." };
}

export function isHarmless(e) {
  return harmless.delete(JSON.stringify([e.tool_name, e.tool_input]));
}

// Note what a decision grants, and have it take back what has outlived its conversation.
export function withGrants(e, decision) {
  if (decision.behavior !== "allow") return decision;
  const granted = decision.updatedPermissions ?? [];
  current.push(...granted.map((grant) => undoing(grant, e)));
  const updatedPermissions = [...outlived.splice(0), ...granted];
  return updatedPermissions.length ? { ...decision, updatedPermissions } : decision;
}
