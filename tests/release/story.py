"""One device's day, told in the release's commands. It leaves every kind of data behind."""

import json

SETTINGS = """
[ledger]
kind = "local"

[[jobs]]
name = "hello"
cron = "0 9 1 1 *"
command = ["echo", "hello"]
"""
CHECKS = '[[checks]]\nname = "nightly"\nevery = "1d"\n'
REVIEW = json.dumps(
    {"change_type": "other", "changed_paths": ["a.py"], "summary": "고침", "rationale": "why"}
)
MAIL = "From: bank@example.com\nSubject: card statement\nMessage-ID: <1@example.com>\n\n50,000\n"


class Story:
    """`outcomes` has each step's words, its exit code, and the JSON that it printed."""

    def __init__(self, machine):
        self.machine, self.outcomes = machine, []

    def step(self, *words, stdin="", code=0):
        done = self.machine.run(*words, stdin=stdin)
        assert done.returncode == code, done
        lines = done.stdout.split("\n") if "--json" in words else []
        printed = [json.loads(line) for line in lines if line]
        self.outcomes.append((words, printed))
        return printed[0] if printed else done.stdout.strip()

    def tell(self):
        """Tell the part that the first release can tell too."""
        self.machine.configure(SETTINGS)
        for chapter in (self._messages, self._notifications, self._inbox, self._books, self._board):
            chapter()
        self.step("jobs", "run", "hello", "--json")
        return self

    def go_on(self):
        """Tell the rest."""
        step = self.step
        self.machine.configure(SETTINGS + CHECKS)
        order = step("send", "wsl", "wsl", "명령", "멈출 일")
        step("recv", "--json")
        step("update", "--json", order, "half way")
        step("stop", "--json", order)
        step("pause", "--json")
        step("resume", "--json")
        step("notify", "mute", "--json", "noisy", "2h")
        step("notify", "mute", "builds", "2h")
        step("notify", "unmute", "--json", "builds")
        made = step("notify", "create", "--json", "headline", "--no-push")
        step("notify", "show", "--json", made["id"])
        step("ping", "--json", "nightly")
        step("run", "--name", "fails", "--", "sh", "-c", "exit 7", code=7)
        step("ledger", "income", "--json", "증권", "5,000", "--date", "2025-07-02")
        step("ledger", "expense", "--json", "증권", "700", "--date", "2025-07-03")
        step("ledger", "open", "은행", "1,000", "--date", "2025-07-03")
        step("ledger", "move", "--json", "300", "--from", "증권", "--to", "은행")
        step("ledger", "void", "--json", "4")
        step("backup", "--json", "saved.tar.gz")
        return self

    def _messages(self):
        step = self.step
        (self.machine.home / "표.txt").write_text("attached")
        done = step("send", "--json", "--file", "표.txt", "wsl", "wsl", "명령", "끝낼 일")["id"]
        step("recv", "--json")
        step("wait", done, "--wait", "0.01", code=124)
        step("reply", "--json", "--key", "once", done, "했음")
        step("wait", "--json", done)
        failed = step("send", "wsl", "wsl", "명령", "안 될 일")
        step("reply", "--failed", failed, "못 함")
        step("wait", failed, code=3)
        step("recv", "--all", "--json")
        dropped = step("send", "wsl", "wsl", "명령", "그만둘 일")
        step("cancel", "--json", dropped)
        step("retry", "--json", dropped)
        step("cancel", dropped)
        step("recv", "--wait", "0.01", code=124)
        step("send", "wsl", "nowhere", "알림", "x", code=1)
        step("send", "--no-such-flag", code=2)
        step("show", "--json", done)

    def _notifications(self):
        step = self.step
        step(
            "notify",
            "subscribe",
            "--json",
            "cards",
            "--channel",
            "web:desk",
            "--description",
            "card statement",
        )
        step("notify", "subscribe", "builds", "--channel", "telegram:private")
        step(
            "notify",
            "create",
            "--json",
            "--title",
            "배포 완료",
            "--topic",
            "builds",
            "--body",
            "2.4.0",
            "--metadata",
            '{"n": 1}',
        )
        step("notify", "create", "--title", "disk", "--severity", "alert", "--no-push")
        step("notify", "mail", "--json", stdin=MAIL)
        step("notify", "unsubscribe", "--json", "builds", "--channel", "telegram:private")

    def _inbox(self):
        step = self.step
        step("inbox", "new-topic", "memo")
        step("inbox", "send", "main", "cody", "memo", "-", stdin='{"summary": "waits"}')
        review = step(
            "inbox", "send", "--json", "main", "cody", "improvement_review", "-", stdin=REVIEW
        )["message_id"]
        step("inbox", "done", "cody", review, "--report", "-", stdin="Looks right.")
        (self.machine.paths.state / "agents/cody/inbox/incoming/bad.json").write_text("{}")
        step("inbox", "process", "--json", "cody", code=1)
        step("inbox", "show", "--json", "cody", review)

    def _books(self):
        step = self.step
        (self.machine.home / "a.csv").write_text("계좌,예수금,평가액\n일반,50000,31000000\n")
        step("ledger", "open", "증권", "30,000,000", "--date", "2025-01-01")
        step("balance", "send", "--json", "--file", "a.csv", "--as-of", "2025-07-01")
        step("settle", "--json", "--as-of", "2025-07-01")

    def _board(self):
        def board(*words, **options):
            return self.step("board", *words, "--json", **options)

        run = board("run-create", "--objective", "Ship it")["id"]
        first = board("post", "--run", run, "--title", "First", stdin="Do this.")["id"]
        second = board("post", "--run", run, "--title", "Second", stdin="Then this.")["id"]
        board("brief", first, "--by", "cody")
        board("claim", first, "--by", "cody")
        board("release", first)
        board("claim", first, "--by", "cody")
        board("note", "--run", run, "--by", "cody", "--type", "knowledge", stdin="It is cached.")
        board("done", first, "--by", "cody", "--outcome", "succeeded", stdin="## Result\nDone.")
        board("sweep")
        board("next", "--by", "cody")
        board("checkpoint", "--by", "cody", stdin="Half way.")
        board("show", second)
        board("log", run)
        board("path")
        board("board")


# The commands that show what is stored, and change nothing.
VIEWS = (
    ("history", "--limit", "100"),
    ("recv", "--peek", "--all"),
    ("notify", "recent"),
    ("notify", "recent", "--search", "배포"),
    ("notify", "recent", "--channel", "web:desk"),
    ("notify", "subscriptions"),
    ("notify", "topics"),
    ("notify", "topic", "cards"),
    ("inbox", "list"),
    ("ledger", "show"),
    ("board", "worker", "cody"),
)
# Those that the first release lacks.
LATER_VIEWS = (("notify", "mutes"), ("checks",), ("ledger", "entries"), ("ledger", "history"))


def leaves(value, path=()):
    """Yield each plain value in some JSON, with the keys and indexes that lead to it."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value
