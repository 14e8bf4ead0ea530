"""Sealing parcels, so that only the two devices of a pair can read or forge them.

A sealed parcel is a clear header, a 24-byte nonce and the ciphertext of its zlib-compressed JSON.
The header is the associated data: `RLY`, the wire version, FROM and TO (each after a byte of
length) and an 8-byte key id.
"""

import hmac
import json
import os
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

from nacl import bindings
from nacl.exceptions import CryptoError

from relay.errors import RelayError
from relay.protocol.devices import Devices
from relay.settings.model import Settings
from relay.settings.routing import bot_of
from relay.sync.parcel import Parcel

MAGIC = b"RLY"
WIRE_VERSION = 1
LARGEST_SEALED = 8 << 20
LARGEST_OPENED = 16 << 20
_NONCE, _KEY_ID = 24, 8


class BadParcel(RelayError):
    """These bytes are not a parcel that this device can open."""


class ForeignKey(BadParcel):
    """It was sealed with other tokens, or another RELAY_SECRET."""


class NewerWire(BadParcel):
    """It is in a wire format that this version does not know."""


@dataclass(frozen=True)
class PairKey:
    secret: bytes = field(repr=False)
    id: bytes


class Direction(NamedTuple):
    sender: str
    recipient: str

    def renamed(self, devices: Devices) -> "Direction":
        """A parcel that was sealed before a device was renamed has its old name, now an alias."""
        return Direction(*(devices.party(name).name for name in self))


def derive_key(tokens: tuple[str, str], secret: str = "") -> PairKey:
    """HKDF-SHA256 (RFC 5869) of both bots' tokens and the optional secret."""
    material = "\n".join([*sorted(tokens), secret]).encode(errors="surrogateescape")
    extracted = hmac.digest(b"relay parcel 1", material, "sha256")
    key, key_id = (hmac.digest(extracted, info + b"\x01", "sha256") for info in (b"key", b"id"))
    return PairKey(key, key_id[:_KEY_ID])


def pair_key(direction: Direction, settings: Settings) -> PairKey:
    tokens = bot_of(direction.sender, settings).token, bot_of(direction.recipient, settings).token
    return derive_key(tokens, settings.secret.get_secret_value() if settings.secret else "")


def seal(parcel: Parcel, direction: Direction, key: PairKey) -> bytes:
    header, nonce = _header(direction) + key.id, os.urandom(_NONCE)
    plain = zlib.compress(parcel.model_dump_json(exclude_defaults=True).encode(), 3)
    sealed = bindings.crypto_aead_xchacha20poly1305_ietf_encrypt(plain, header, nonce, key.secret)
    return header + nonce + sealed


def direction_of(sealed: bytes) -> Direction:
    """Read who a parcel claims to be from and for. Nothing has vouched for it yet."""
    if not sealed.startswith(MAGIC) or not len(MAGIC) < len(sealed) <= LARGEST_SEALED:
        raise BadParcel("it is not a parcel.")
    if sealed[len(MAGIC)] != WIRE_VERSION:
        raise NewerWire(f"it is in wire format {sealed[len(MAGIC)]}, which this relay cannot read.")
    names, start = [], len(MAGIC) + 1
    for _ in Direction._fields:
        end = start + 1 + int.from_bytes(sealed[start : start + 1])
        names.append(sealed[start + 1 : end].decode("ascii", "replace"))
        start = end
    if len(sealed) < start + _KEY_ID + _NONCE or not all(map(_is_name, names)):
        raise BadParcel("its header is damaged.")
    return Direction(*names)


def unseal(sealed: bytes, key: PairKey) -> Parcel:
    start = len(_header(direction_of(sealed))) + _KEY_ID
    header, nonce, body = sealed[:start], sealed[start : start + _NONCE], sealed[start + _NONCE :]
    if not header.endswith(key.id):
        raise ForeignKey("it was sealed with other tokens, or another RELAY_SECRET.")
    try:
        packed = bindings.crypto_aead_xchacha20poly1305_ietf_decrypt(
            body, header, nonce, key.secret
        )
        unpacker = zlib.decompressobj()
        plain = unpacker.decompress(packed, LARGEST_OPENED)
        if not unpacker.eof:
            raise BadParcel("it is cut short, or unpacks to over 16 MiB.")
        return Parcel.model_validate(json.loads(plain))
    except (CryptoError, zlib.error, ValueError, RecursionError):
        raise BadParcel("it is damaged.") from None


def _header(direction: Direction) -> bytes:
    names = b"".join(bytes([len(name)]) + name.encode("ascii") for name in direction)
    return MAGIC + bytes([WIRE_VERSION]) + names


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()
