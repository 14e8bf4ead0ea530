import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_encrypt as encrypt

from relay.sync.mailbox.format import join_parcels, split_parcels
from relay.sync.parcel import Parcel, Presence
from relay.sync.sealing import (
    BadParcel,
    Direction,
    ForeignKey,
    NewerWire,
    derive_key,
    direction_of,
    seal,
    unseal,
)

KEY, ADDRESS = derive_key(("1:one", "2:two"), "salt"), Direction("macbook", "wsl")
PARCEL = Parcel(
    presence=Presence(boot="b", sequence=1, at=2, version="1.0.0"),
    envelopes=[{"id": "e", "kind": "message", "body": {"text": "비밀"}}],
    acks=[("a", 1)],
)
SEALED = seal(PARCEL, ADDRESS, KEY)


def by_the_manual(plain):
    """Seal as docs/protocol.md says, without relay's own code."""
    header = b"RLY\x01\x07macbook\x03wsl" + KEY.id
    return header + bytes(24) + encrypt(zlib.compress(plain), header, bytes(24), KEY.secret)


def test_the_key_is_the_same_from_both_ends_and_in_every_release():
    assert derive_key(("2:two", "1:one"), "salt") == KEY
    assert (KEY.id.hex(), KEY.secret.hex()[:16]) == ("d47385ad5716a26b", "2cff695a68bd46dd")


def test_a_parcel_opens_as_it_was_sealed_and_never_looks_the_same():
    assert (direction_of(SEALED), unseal(SEALED, KEY)) == (ADDRESS, PARCEL)
    assert seal(PARCEL, ADDRESS, KEY) != SEALED


def test_a_later_releases_fields_are_ignored():
    plain = b'{"presence": {"boot": "b", "sequence": 1, "at": 2, "version": "9", "x": 1}, "y": []}'
    assert unseal(by_the_manual(plain), KEY).presence.version == "9"


@given(st.integers(0, len(SEALED) - 1), st.integers(1, 255))
def test_no_changed_or_shortened_parcel_opens(place, mask):
    changed = SEALED[:place] + bytes([SEALED[place] ^ mask]) + SEALED[place + 1 :]
    for damaged in (changed, SEALED[:place]):
        with pytest.raises(BadParcel):
            unseal(damaged, KEY)


def test_a_foreign_key_and_a_newer_format_are_told_apart():
    with pytest.raises(ForeignKey):
        unseal(SEALED, derive_key(("1:one", "2:two")))
    with pytest.raises(NewerWire):
        unseal(b"RLY\x02" + SEALED[4:], KEY)


@pytest.mark.parametrize("plain", [b" " * (17 << 20), b"[" * 100_000, b"null"], ids=range(3))
def test_a_bomb_under_the_right_key_is_refused(plain):
    with pytest.raises(BadParcel):
        unseal(by_the_manual(plain), KEY)


@given(st.lists(st.binary(min_size=1), max_size=5))
def test_a_mailbox_splits_into_the_parcels_that_were_joined(parcels):
    assert split_parcels(join_parcels(parcels)) == parcels
