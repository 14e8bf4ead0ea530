"""The last step of every request that the poster makes: relay's own secrets are taken out.

Parcels are sealed and a message's files must arrive exactly, so the bytes of an upload stay.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from relay.protocol.masking import Span, covered, own_spans
from relay.protocol.text import units
from relay.telegram.post import Entity, Upload

_ENTITIES = {"text": "entities", "caption": "caption_entities"}
# These are never shown, and have to come back as they went.
_UNSHOWN = ("callback_data", "callback_query_id", "file_id", "type")


def masked_request(fields: Mapping[str, Any], secrets: Sequence[str]) -> dict[str, Any]:
    """Return a method's parameters with every text masked, and its entities still in place."""

    def masked(value: Any) -> Any:
        if isinstance(value, str):
            return covered(value, own_spans(value, secrets))
        if isinstance(value, Upload):
            return replace(value, name=masked(value.name))
        if isinstance(value, list | tuple):
            return [*map(masked, value)]
        if not isinstance(value, Mapping):
            return value
        result = {name: v if name in _UNSHOWN else masked(v) for name, v in value.items()}
        for text, entities in _ENTITIES.items():
            if result.get(entities) and result[text] != value[text]:
                move = _mover(value[text], own_spans(value[text], secrets))
                result[entities] = [*map(move, result[entities])]
        return result

    return dict(masked(fields))


def _mover(text: str, spans: Sequence[Span]) -> Callable[[Entity], Entity]:
    """An entity that covered any of a secret covers all of its mark."""
    starts = [units(text[: span.start]) for span in spans]
    ends = [units(text[: span.end]) for span in spans]
    saved = (end - start - units(s.mark) for start, end, s in zip(starts, ends, spans, strict=True))
    shifts = [0, *accumulate(saved)]

    def move(entity: Entity) -> Entity:
        first, last = entity["offset"], entity["offset"] + entity["length"]
        if (before := bisect_left(starts, first)) and first < ends[before - 1]:
            before, first = before - 1, starts[before - 1]
        if within := bisect_left(starts, last):
            last = max(last, ends[within - 1])
        first, last = first - shifts[before], last - shifts[within]
        return entity | {"offset": first, "length": last - first}

    return move
