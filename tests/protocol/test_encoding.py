import pytest
from hypothesis import given
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.protocol.encoding import decode_saved


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_anything_else(encoding, text):
    assert decode_saved(text.encode(encoding), "it", "cp1252") == text


@pytest.mark.parametrize(
    "text",
    ["", "네", "안녕\r\n", "# 가\n", "똠방", "25°C", "\x1b[1m완료", "x" * 900_000 + "끝"],
    ids=len,
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp949"])
def test_a_file_is_read_right_however_little_korean_it_has(encoding, text):
    assert decode_saved(text.encode(encoding), "it") == text
    assert decode_saved(text.encode(encoding), "it", "cp1252") == text


@pytest.mark.parametrize("data", [b"\xff\xff\xff", "a = 1".encode("utf-16-le"), b"caf\xe9\n"])
def test_anything_else_is_refused_with_the_next_step(data):
    with pytest.raises(RelayError, match=r"notes\.md is not text.*Save it again as UTF-8"):
        decode_saved(data, "notes.md")
