"""The Korean catalogue, and how words are put through it."""

import copy
import json
import re
import subprocess
import sys
from string import Formatter

import polib
import pytest

from relay.errors import RelayError
from relay.protocol.language import catalogue, nearest, phrase, translate
from relay.protocol.times import parse_duration, span
from tests.catalogue import FILE, words_in_source

KOREAN = catalogue("ko")


def placeholders(text):
    return {tuple(field) for _, *field in Formatter().parse(text) if field[0] is not None}


def test_it_has_every_message_of_the_source_and_no_other():
    entries = polib.pofile(str(FILE))
    advice = "run `make catalogue`, and translate what it lists"
    assert {each.msgid for each in entries} ^ set(words_in_source()) == set(), advice
    assert [each.msgid for each in entries if not each.translated()] == [], advice


def test_a_translation_has_the_placeholders_of_its_english():
    assert [en for en, ko in KOREAN.items() if placeholders(en) != placeholders(ko)] == []


def test_no_particle_depends_on_the_last_sound_of_a_placeholder():
    particle = re.compile(r"\}”?(은|는|이|가|을|를|과|와|으로|로|이에요|예요)(?![가-힣])")
    assert [each for each in KOREAN.values() if particle.search(each)] == []


def test_a_refusal_is_english_until_it_is_translated():
    with pytest.raises(RelayError) as raised:
        parse_duration("{x}")
    assert str(raised.value).startswith("'{x}' is not a duration.")
    assert translate(KOREAN, raised.value.words).startswith("기간으로 읽을 수 없어요: '{x}'.")


def test_phrases_among_the_values_are_translated_and_other_text_is_not():
    words = phrase("Muted {name} for {time}. /unmute ends that.", name="Stop", time=span(7200))
    assert json.dumps(words) == '"Muted Stop for 2h. /unmute ends that."'
    assert translate(KOREAN, copy.deepcopy(words)).startswith("Stop 알림을 2시간 동안")
    assert translate(KOREAN, "an agent's {own} words") == "an agent's {own} words"


def test_any_other_language_gets_english():
    assert [nearest(tag) for tag in ("ko", "ko-KR", "kok", "de", "")] == ["ko"] * 2 + ["en"] * 3


def test_a_plain_send_does_not_load_it(wsl):
    wsl.set(RELAY_LANGUAGE="ko")
    send = "m.main(['send', 'wsl', 'macbook', '알림', 'x'], b'', [])"
    script = f"import sys, relay.main as m; {send}; print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=wsl.env, text=True)
    assert wsl.rows("history", "--json")[0]["detail"] == "sent"
    assert "polib" not in printed.split()
