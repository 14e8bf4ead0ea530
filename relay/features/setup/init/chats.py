"""Helping to find the chat's id, and the owner's."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from relay.errors import RelayError, SettingsError
from relay.features.setup.dialogue import Dialogue
from relay.features.setup.queries import query
from relay.features.setup.tokens import KnownBot
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.plugin import plugin_folder
from relay.settings.routing import Route
from relay.telegram.failures import Refused


class OwnerFinder:
    """`may_poll` is false if another program takes this bot's updates."""

    def __init__(self, rt: Runtime, own: KnownBot, dialogue: Dialogue, *, may_poll: bool) -> None:
        self._rt, self._own, self._dialogue, self._may_poll = rt, own, dialogue, may_poll

    def find(self, flag: str) -> int:
        """Return the owner's user id. Anyone can write to a bot, so a person must confirm it."""
        dialogue, link = self._dialogue, f"https://t.me/{self._own.username}"
        # The daemon will get this update too, and would hand any plain text to an agent.
        question = f"Open {link} and send it /start. Then press Enter, or type your user id: "
        if not self._may_poll:
            question = "Your Telegram user id (a number; @userinfobot tells it): "
        typed = None
        while True:
            if not typed:
                candidates = dict(self._candidates())
                for number, who in candidates.items():
                    if dialogue.yes(f"Are you {who}, user id {number}?", default=False):
                        return number
                if typed == "" and self._may_poll:
                    again = " If one of those was you, press Enter, then y." if candidates else ""
                    dialogue.tell(f"  No message from you yet.{again}")
            typed = dialogue.line(question)
            if typed is None:
                raise SettingsError(
                    f"your Telegram user id is not known, and nobody was there to ask. Give it "
                    f"with {flag}, or run `relay init` in a terminal, which helps to find it."
                )
            if typed and (found := self._accept(typed)):
                return found

    def _accept(self, typed: str) -> int | None:
        if not re.fullmatch("[1-9][0-9]{0,17}", typed):
            self._dialogue.tell("  A user id is digits alone: no @name, and no minus sign.")
            return None
        try:
            query(self._rt, Route(self._own.bot, int(typed)), "getChat")
        except Refused:
            link = f"https://t.me/{self._own.username}"
            self._dialogue.tell(f"  The bot knows no such user. Check it, or press Start at {link}")
            return None
        return int(typed)

    def _candidates(self) -> Iterator[tuple[int, str]]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            access = json.loads((plugin_folder(self._rt.environ) / "access.json").read_bytes())
            for allowed in list(access["allowFrom"]):
                yield int(allowed), "the user whom Claude Code's plugin allows"
        for update in self._waiting_updates():
            match update:
                case {"message": {"chat": {"type": "private"}, "from": {"id": int(n), **sender}}}:
                    if not sender.get("is_bot"):
                        handle = f" (@{sender['username']})" if sender.get("username") else ""
                        yield n, excerpt(f"{sender.get('first_name')}{handle}")

    def _waiting_updates(self) -> list[object]:
        if self._may_poll:
            # With no offset nothing is confirmed, so the updates stay for whoever polls next.
            try:
                return list(self._rt.poster.call(self._own.bot, "getUpdates"))
            except RelayError as error:
                self._dialogue.object_to(error)
        return []
