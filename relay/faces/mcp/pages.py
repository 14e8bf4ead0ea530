"""Keeping each tool result small enough for a model, without losing any of it."""

import json
import threading
from collections import OrderedDict
from itertools import islice
from typing import Any

from relay.errors import RelayError
from relay.protocol.ids import new_id

READ_MORE = "read_more"
LONGEST = 20_000  # characters of JSON in one result
KEPT = 32 << 20  # characters of whole results, for `read_more`
# Ever shorter: the characters kept of each text, and the items kept of each list or object.
_CUTS = ((12_000, 200), (4_000, 200), (1_000, 100), (200, 50), (100, 25), (100, 10), (100, 3))
_FEWEST_KEYS = 30

Json = dict[str, Any]


def as_text(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Pages:
    """Keeps the latest long results for paging, since a tool like `receive` cannot be rerun."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, str] = OrderedDict()
        self._lock = threading.Lock()

    def bound(self, result: Json) -> Json:
        """Return the result, or a shortened copy whose `more` field leads to the whole."""
        whole = as_text(result)
        if len(whole) <= LONGEST:
            return result
        note = "Texts and lists were cut short here. read_more gives the whole result."
        more = {"more": {"handle": self._keep(whole), "characters": len(whole), "note": note}}
        previews = (_shorten(result, *cut) | more for cut in _CUTS)
        return next((each for each in previews if len(as_text(each)) <= LONGEST), more)

    def read(self, handle: str, offset: int) -> Json:
        with self._lock:
            whole = self._kept.get(handle)
        if whole is None:
            raise RelayError(
                "no result is kept under that handle. Call the tool again, or show for a message."
            )
        start, size = offset, LONGEST
        if start >= len(whole):
            raise RelayError(f"offset: the result has only {len(whole)} characters.")
        while True:
            end = start + size
            page = {"text": whole[start:end], "next_offset": end if end < len(whole) else None}
            if len(as_text(page)) <= LONGEST:
                return page
            size = size * 9 // 10

    def _keep(self, whole: str) -> str:
        handle = new_id()
        with self._lock:
            self._kept[handle] = whole
            while len(self._kept) > 1 and sum(map(len, self._kept.values())) > KEPT:
                self._kept.popitem(last=False)
        return handle


def _shorten(value: Any, characters: int, items: int) -> Any:
    if isinstance(value, str) and len(value) > characters:
        return f"{value[:characters]}… [{len(value) - characters} more characters]"
    if isinstance(value, list):
        return [_shorten(item, characters, items) for item in value[:items]]
    if isinstance(value, dict):
        kept = islice(value.items(), max(items, _FEWEST_KEYS))
        return {key: _shorten(item, characters, items) for key, item in kept}
    return value
