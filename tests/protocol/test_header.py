import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.protocol.devices import BUILT_IN, Device, Devices
from relay.protocol.header import Header, MessageType, parse_line, parse_type
from relay.protocol.times import parse_duration

DEVICES = Devices()
devices = st.sampled_from(BUILT_IN)


@given(devices, devices, st.sampled_from(MessageType), st.text())
def test_a_line_parses_back_to_its_header_and_text(sender, recipient, kind, text):
    header = Header(sender, recipient, kind)
    assert parse_line(f"{header} {text}", DEVICES) == (header, text)


@pytest.mark.parametrize("arrow", ["→", "->", "—>", " -> "])
def test_the_arrow_may_be_typed(arrow):
    header, text = parse_line(f"[mac{arrow}WSL] [알림] 끝", DEVICES)
    assert (str(header), text) == ("[🍎→🪟] [알림]", "끝")


def test_text_in_brackets_is_not_a_header():
    assert parse_line("[긴급] [명령] 재시작", DEVICES) is None


@pytest.mark.parametrize(
    "spelling", ["MacBook", "MAC", "본진", unicodedata.normalize("NFD", "본진"), "🍎", "🍎\ufe0f"]
)
def test_every_spelling_of_a_name_is_one_device(spelling):
    assert DEVICES.find(spelling).name == "macbook"


def test_an_unknown_device_is_named_with_the_nearest():
    with pytest.raises(RelayError, match=r"'wls'\. Did you mean wsl"):
        DEVICES.find("wls")


@pytest.mark.parametrize("clash", [Device("pi", "🍎"), Device("pi", "🥧", ("Owner",))])
def test_a_spelling_cannot_mean_two(clash):
    with pytest.raises(RelayError, match="would mean both"):
        Devices([*BUILT_IN, clash])


def test_a_type_is_one_of_four_korean_words():
    assert parse_type(unicodedata.normalize("NFD", "명령")) is MessageType.ORDER
    with pytest.raises(RelayError, match=r"명령 \(order\)"):
        parse_type("command")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("0.5", 0.5), ("10M", 600), ("1h 30m", 5400), ("365d", 31536e3)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "nan", "inf", "1e9", "1w", "366d", "１０"])
def test_what_is_not_a_duration(text):
    with pytest.raises(RelayError, match="duration"):
        parse_duration(text)
