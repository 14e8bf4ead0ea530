"""Reading from Telegram, for `init` and `doctor`."""

from typing import Any

from relay.runtime import Runtime
from relay.settings.routing import Bot, Route
from relay.telegram.failures import Uncertain

ANSWER_SECONDS = 8


def query(rt: Runtime, target: Bot | Route, method: str, **parameters: Any) -> dict[str, Any]:
    """Call a method whose result is an object."""
    answer = rt.poster.call(target, method, parameters, timeout=ANSWER_SECONDS)
    if not isinstance(answer, dict):
        raise Uncertain(f"Telegram's answer to {method} was not usable. Check RELAY_API_URL.")
    return answer
