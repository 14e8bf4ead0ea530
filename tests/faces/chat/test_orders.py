import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.faces.chat.commands import Typed, parse_command
from relay.features.messages.chat.parser import parse_send

NAMES = {"from": "mac", "to": "wsl", "type": "명령"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/status@WSL_bot", Typed("status", "wsl_bot", "")),
        (" /Retry  abc", Typed("retry", None, "abc")),
        ("/cancel_0123abcd@wsl_bot", Typed("cancel", "wsl_bot", "0123abcd")),
        ("/send\u00a0a\nb", Typed("send", None, "a\nb")),
        ("/usr/bin/env", None),
        ("see /status", None),
    ],
)
def test_a_command_is_told_from_other_text(text, expected):
    assert parse_command(text) == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("mac wsl 명령 ls -la --force", {"text": "ls -la --force"}),
        ("mac wsl 명령 a — b\n\tc", {"text": "a — b\n\tc"}),
        ("—silent mac wsl 명령 –deadline 10m go", {"silent": True, "deadline": 600, "text": "go"}),
        ("mac wsl 명령 --key=k go", {"key": "k", "text": "go"}),
        ("mac wsl 명령 — --silent stays", {"text": "--silent stays"}),
    ],
)
def test_options_are_read_with_any_dash_and_the_text_is_untouched(rest, expected):
    assert parse_send(rest) == NAMES | expected


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("mac wsl 명령", "/send FROM TO TYPE"),
        ("mac wsl 명령 go —silent", "nothing was sent"),
        ("mac wsl 명령 --file x go", "only in a terminal"),
        ("mac wsl 명령 --deadline", "needs a value"),
        ("mac wsl 명령 --deadline soon go", "not a duration"),
        ("mac wsl 명령 --silent=no go", "takes no value"),
    ],
)
def test_a_doubtful_send_is_refused(rest, words):
    with pytest.raises(RelayError, match=words):
        parse_send(rest)


@given(st.text(min_size=1).filter(str.strip))
def test_any_text_after_the_dashes_arrives_unchanged(text):
    assert parse_send(parse_command(f"/send mac wsl 명령 -- {text}").rest)["text"] == text
