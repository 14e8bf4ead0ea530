"""Short ways to drive a board, and to write its files as another tool would."""

from relay.features.board.document import Document


class Team:
    def __init__(self, machine):
        self.machine = machine
        self.root = machine.paths.state / "memorybox"

    def ok(self, *arguments, stdin=""):
        return self.machine.ok("board", *arguments, stdin=stdin)

    def json(self, *arguments, stdin=""):
        return self.machine.one("board", *arguments, "--json", stdin=stdin)

    def warnings(self, *arguments, stdin=""):
        done = self.machine.run("board", *arguments, stdin=stdin)
        assert done.returncode == 0, done
        return done.stderr

    def refused(self, *arguments, stdin="", code=1):
        error = self.machine.fails("board", *arguments, stdin=stdin, code=code)
        assert "ERROR: " in error
        return error

    def start(self, objective="출시"):
        return self.ok("run-create", "--objective", objective)

    def post(self, *options, title="일", ask="하기"):
        return self.ok("post", "--title", title, *options, stdin=ask)

    def claim(self, item, by="w"):
        self.ok("claim", item, "--by", by)
        return item

    def finish(self, item, by="w", outcome="succeeded", report="됨"):
        self.claim(item, by)
        self.ok("done", item, "--by", by, "--outcome", outcome, stdin=report)
        return item

    def note(self, run, text, kind="knowledge"):
        return self.ok("note", "--run", run, "--by", "w", "--type", kind, stdin=text)

    def events(self, run):
        lines = self.ok("log", run, "--tail", 1000).splitlines()
        return [line.split(" | ", 1)[1] for line in lines]

    def places(self, item):
        """The folders that hold an item's file, less `artifacts`."""
        found = (path.relative_to(self.root).parts[0] for path in self.root.rglob(f"{item}.md"))
        return sorted(folder for folder in found if folder != "artifacts")

    def write(self, folder, item, body="## Ask\n\n하기", **fields):
        path = self.root / folder / f"{item}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Document({"id": item, "title": "일", **fields}, body).render())
        return path
