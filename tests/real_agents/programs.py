"""The real Claude Code and Codex, each in a private tmux server on a pretend machine."""

import copy
import json
import os
import re
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from relay.sandbox.machine import eventually
from tests.real_agents.model import Model, Say

_CODEX_SETTINGS = """\
model = "scripted"
model_provider = "scripted"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
analytics.enabled = false
features.daemon_auto_start = {server}
tools.update_plan.enabled = true
projects."{folder}".trust_level = "trusted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def binary(engine):
    """Return the program itself. npm's wrappers need Node.js, or a script run at installation."""
    pattern = {
        "claude": "@anthropic-ai/claude-code-*/claude",
        "codex": "@openai/*/vendor/*/bin/codex",
    }
    return next(Path(os.environ["REAL_AGENTS"], "node_modules").glob(pattern[engine]))


class Desk:
    """A machine's tmux server, and the agents that were opened in it."""

    def __init__(self, machine):
        self.machine, self.agents = machine, []
        # A socket's path must be short, which pytest's folders are not.
        self._short = tempfile.TemporaryDirectory()
        folders = [str(binary(engine).parent) for engine in ("claude", "codex")]
        machine.env |= {
            "PATH": os.pathsep.join([*folders, machine.env["PATH"]]),
            "TMUX_TMPDIR": self._short.name,
        }

    def agent(self, kind, folder="api", session=None):
        """Set up `claude`, `codex`, or `codex-server`: Codex with its background server."""
        self.agents.append(Agent(self, kind, folder, session or folder))
        return self.agents[-1]

    def tmux(self, *arguments):
        command = ["tmux", "-u", *map(str, arguments)]
        return subprocess.run(command, env=self.machine.env, capture_output=True, text=True).stdout

    def close(self):
        for agent in self.agents:
            agent.model.close()
        self.tmux("kill-server")
        for process in self.processes():
            process.kill()
        self._short.cleanup()

    def processes(self):
        """The agent programs of this machine. Codex's background server outlives its terminal."""
        return [
            process
            for process in psutil.process_iter(["name", "environ"])
            if process.info["name"] in ("claude", "codex")
            and (process.info["environ"] or {}).get("HOME") == str(self.machine.home)
        ]


class Agent:
    def __init__(self, desk, kind, folder, session):
        self.desk, self.session, self.model = desk, session, Model()
        self.engine = kind.removesuffix("-server")
        home = desk.machine.home
        self.folder = home / folder
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.engine == "codex":
            server = json.dumps(kind != self.engine)
            (home / ".codex").mkdir(exist_ok=True)
            (home / ".codex/config.toml").write_text(
                _CODEX_SETTINGS.format(server=server, url=self.model.url, folder=self.folder)
            )
            self.command = ["codex"]
        else:
            self._skip_claudes_questions(home / ".claude.json")
            variables = {
                "ANTHROPIC_BASE_URL": self.model.url,
                # Only a subscription has usage limits.
                "CLAUDE_CODE_OAUTH_TOKEN": "a-token-for-the-scripted-model-only",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
                "CLAUDE_CODE_MAX_RETRIES": 0,
                "CLAUDE_CODE_ENABLE_TODO_TOOLS": 1,
                "ENABLE_TOOL_SEARCH": "false",
            }
            assignments = [f"{name}={value}" for name, value in variables.items()]
            self.command = ["env", *assignments, "claude", "--permission-mode", "manual"]

    def _skip_claudes_questions(self, path):
        saved = json.loads(path.read_text()) if path.exists() else {"projects": {}}
        saved["projects"][str(self.folder)] = {"hasTrustDialogAccepted": True}
        path.write_text(json.dumps(saved | {"hasCompletedOnboarding": True}))

    def set_free(self):
        """Let it run commands unasked."""
        if self.engine == "claude":
            self.command.insert(-2, "--allowedTools=Bash")
        else:
            self.configure('"read-only"', '"danger-full-access"')
        return self

    def configure(self, old, new):
        """Change a part of Codex's settings."""
        settings = self.desk.machine.home / ".codex/config.toml"
        settings.write_text(settings.read_text().replace(old, new))
        return self

    def start(self, *arguments):
        """Open the program, trust the hooks if it asks, and leave it idle after one turn."""
        self.open(*arguments)
        self.trust_hooks()
        self.ask("hello", Say("Ready when you are."))
        self.wait_for("Ready when you are.")
        return self

    def open(self, *arguments):
        place = ("-s", self.session, "-c", self.folder, "-x", 120, "-y", 50)
        self.desk.tmux("new-session", "-d", *place, *self.command, *arguments)

    def trust_hooks(self):
        """Codex asks about hooks that it has not seen, and shows its input for a moment before."""
        settings = self.desk.machine.home / ".codex/config.toml"

        def is_trusted():
            if "Trust all" in self.screen():
                self.press("2", "Enter")
                # Keys that come after the question has gone would be a prompt.
                with suppress(TimeoutError):
                    eventually(lambda: "Trust all" not in self.screen(), 10)
            return any(
                "trusted_hash" in each.read_text() for each in settings.parent.glob("*.toml")
            )

        if self.engine == "codex" and settings.with_name("hooks.json").exists():
            eventually(is_trusted)
        eventually(lambda: re.search("for shortcuts|to cycle", self.screen()))

    def ask(self, prompt, *moves):
        """Type a prompt, for the model to answer with these moves."""
        self.model.script(*moves)
        self.type(prompt)
        before = self.model.heard(prompt)

        # An Enter that follows the text too closely is taken for a part of a paste.
        def is_submitted():
            self.press("Enter")
            return self.model.heard(prompt) > before

        eventually(is_submitted)

    def type(self, text):
        self.press("-l", text)
        self.wait_for(text)

    def press(self, *keys):
        self.desk.tmux("send-keys", "-t", f"={self.session}:", *keys)

    def screen(self):
        return self.desk.tmux("capture-pane", "-p", "-t", f"={self.session}:")

    def wait_for(self, text):
        eventually(lambda: text in self.screen())

    def wait_for_approval_prompt(self):
        self.wait_for("1. Yes")

    def twin(self, session):
        """Return a second copy, for the same folder and the same model."""
        self.desk.agents.append(twin := copy.copy(self))
        twin.session = session
        return twin

    def quit(self):
        self.type("/exit")
        eventually(lambda: self.press("Enter") or not self.screen())

    def close_terminal(self):
        self.desk.tmux("kill-session", "-t", f"={self.session}:")

    def kill(self):
        pid = self.desk.tmux("display", "-p", "-t", f"={self.session}:", "#{pane_pid}")
        os.kill(int(pid), signal.SIGKILL)
        eventually(lambda: not self.screen())
