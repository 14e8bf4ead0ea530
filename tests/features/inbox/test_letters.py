import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.features.inbox.letters import LARGEST, Invalid, Letter, parse_json
from tests.features.inbox.samples import envelope

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
def test_an_envelope_reads_the_same_in_every_encoding(encoding):
    text = json.dumps(envelope(), ensure_ascii=False, indent=1).replace("\n", "\r\n")
    assert parse_json(text.encode(encoding)) == envelope()


def test_a_version_may_be_written_with_a_point():
    assert Letter.of(envelope(schema_version=1.0)).version == 1


def test_the_limits_are_one_mebibyte_and_32_levels():
    assert parse_json(b"[" * 32 + b"]" * 32)
    assert parse_json(b"1".ljust(LARGEST)) == 1
    for data in (b"[" * 33 + b"]" * 33, b"[" * 500_000):
        with pytest.raises(Invalid, match="32 levels"):
            parse_json(data)
    with pytest.raises(Invalid, match="1 MiB"):
        parse_json(b"1".ljust(LARGEST + 1))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ('{"a": 1,}', "no comma"),
        ("{“a”: 1}", "straight double quotes"),
        ('{\n// why\n"a": 1}', "line 2, column 1. JSON allows no comments"),
        ('{"total": 1, "total": 2}', "two different values"),
        ("[NaN]", "NaN"),
        ("[1e999]", "too large"),
        ("9" * 5000, "too large"),
        ('"\\ud800"', "surrogate"),
    ],
)
def test_bad_json_is_refused_with_its_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        parse_json(text.encode())


@given(st.sampled_from([*envelope(), "created_at", "extra"]), VALUES)
def test_any_value_under_any_key_is_kept_or_refused(key, value):
    document = envelope() | {key: value}
    with suppress(Invalid):
        read = Letter.of(document)
        assert json.loads(read.encode()) == document
        assert read.created is None


@given(st.binary(max_size=40))
def test_any_bytes_that_are_no_envelope_are_refused(data):
    with pytest.raises(Invalid):
        Letter.of(parse_json(data))
