import pytest

from relay.features.agents.programs.paste.screen import Screen

RULE = "─" * 30
DIM, GREY, CYAN, REVERSE, PLAIN = "\x1b[2m", "\x1b[38;5;244m", "\x1b[36m", "\x1b[7m", "\x1b[0m"
CURSOR = f"{REVERSE} {PLAIN}"


@pytest.mark.parametrize(
    ("capture", "cursor"),
    [
        (f"{RULE}\n❯\xa0{CURSOR}\n{RULE}\n  status", None),
        (f"› 1. an earlier prompt\n{RULE}\n› {DIM}Ask anything{PLAIN}\n{RULE}", (2, 2)),
        (f"╭{RULE}╮\n│ > {REVERSE}T{PLAIN}{GREY}ype here{PLAIN}  │\n╰{RULE}╯\n", None),
        ("architect> ", (11, 0)),
        ("listening\n", (0, 1)),
    ],
)
def test_an_empty_input_is_recognised(capture, cursor):
    assert Screen.read(capture, cursor).is_empty_input(None)


@pytest.mark.parametrize(
    ("capture", "cursor"),
    [
        (f"❯ 초안{CURSOR}", None),
        (f"❯ {REVERSE}d{PLAIN}raft", None),
        (f"❯ {REVERSE}x{PLAIN}", None),
        (f"❯ draft\n  {CURSOR}", None),
        (f"❯ {CURSOR}\n\n  the draft goes on\n{RULE}", None),
        (f"› {CYAN}[Pasted Content 3600 chars]{PLAIN}", (2, 0)),
        ("Do you want to proceed?\n ❯ 1. Yes\n   2. No", None),
        (f"{REVERSE}› 1. Yes, proceed{PLAIN}\n  2. No\n", None),
        (f"› 1. Postgres\n  2. SQLite\n\n› {DIM}Add notes{PLAIN}", (2, 3)),
        ("Delete everything? [y/N] ", (25, 0)),
        ("Delete everything? [y/N]\n", (0, 1)),
        ("Password:\n", (0, 1)),
    ],
)
def test_a_draft_or_a_question_is_no_empty_input(capture, cursor):
    screen = Screen.read(capture, cursor)
    assert screen is None or not screen.is_empty_input(None)


def test_a_hook_can_name_an_unusual_prompt():
    screen = Screen.read("You: ", (5, 0))
    assert screen.is_empty_input("You:")
    assert not screen.is_empty_input(None)


@pytest.mark.parametrize(
    ("shown", "is_alone"),
    [
        ("❯ one two\n  three", True),
        ("❯ draft one two\n  three", False),
        ("❯ one two\n  three and more", False),
        ("❯ ", False),
    ],
)
def test_a_paste_counts_as_seen_only_if_nothing_was_typed_around_it(shown, is_alone):
    assert Screen.read(shown + CURSOR, None).holds("one two three", None) == is_alone
