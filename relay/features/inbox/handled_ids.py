"""The ids of the letters that have been handled, in a file that other programs may share."""

import json
from typing import Any

from relay.errors import RelayError, StoreError
from relay.features.inbox.folders import holding
from relay.features.inbox.settings import inbox_settings
from relay.protocol.encoding import decode_saved
from relay.settings.model import Settings
from relay.store.files import disk_error, make_private_folder, real_path, write_atomically

KEPT = 1000


class HandledIds:
    """The file keeps the newest ids. During one pass, this also remembers those that it drops."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        path = inbox_settings(settings).state_file or settings.paths.state / "inbox_state.json"
        self._path = real_path(path)
        self._ids = set(self._read()["processed"])

    def __contains__(self, message_id: str) -> bool:
        return message_id in self._ids

    def add(self, message_id: str, *, save: bool = True) -> None:
        """Record an id, durably. The file's other keys stay as they are."""
        self._ids.add(message_id)
        if not save:
            return
        with holding(self._settings, "inbox.state"):
            state = self._read()
            if message_id not in state["processed"]:
                state["processed"] = [*state["processed"], message_id][-KEPT:]
                try:
                    make_private_folder(self._path.parent)
                    write_atomically(self._path, json.dumps(state, ensure_ascii=False).encode())
                except OSError as error:
                    raise disk_error(self._path, error) from None

    def _read(self) -> dict[str, Any]:
        try:
            text = decode_saved(self._path.read_bytes(), "it")
            state: dict[str, Any] = {"processed": []} | json.loads(text.strip() or "{}")
            ids = state["processed"]
            if isinstance(ids, list) and set(map(type, ids)) <= {str}:
                return state
        except FileNotFoundError:
            return {"processed": []}
        except (RelayError, ValueError, TypeError, RecursionError):
            pass
        raise StoreError(
            f'{self._path} is not JSON of the form {{"processed": ["id", …]}}, so a repeat could '
            "not be told from a new envelope. Mend it, or move it away to start afresh."
        )
