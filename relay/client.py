"""`relay.Client`: the messaging commands, for Python."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from relay.app import FEATURES
from relay.features.messages import api as messages
from relay.features.messages.api import MessageDetails, MessageView
from relay.features.notifications import api as notifications
from relay.features.questions import api as questions
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.operations.registry import Operation, Q, R
from relay.runtime import Runtime, Severity


class Client:
    """Works as the command line does, with or without a daemon, and from any thread.

    A failure is a `relay.RelayError`, and what the command would warn of is a `UserWarning`.
    `environ` stands in for this process's environment.
    """

    def __init__(self, environ: Mapping[str, str] | None = None) -> None:
        self._rt = Runtime(FEATURES, dict(os.environ if environ is None else environ))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._rt.close()

    def send(
        self,
        sender: str,
        to: str,
        kind: str,
        text: str,
        *,
        files: Sequence[str | Path] = (),
        re: str | None = None,
        deadline: float | None = None,
        queue: bool = False,
        silent: bool = False,
        key: str | None = None,
        again: bool = False,
    ) -> MessageView:
        """Send a 명령, 결과, 알림 or 상태. A duplicate returns the message that it repeats.

        `sender` and `to` are DEVICE or DEVICE/AGENT.
        """
        return self._call(
            messages.send,
            sender=sender,
            to=to,
            type=kind,
            text=text,
            files=files,
            re=re,
            deadline=deadline,
            queue=queue,
            silent=silent,
            key=key,
            again=again,
        ).message

    def recv(
        self,
        *,
        wait: float = 0,
        types: Sequence[str] = (),
        senders: Sequence[str] = (),
        agent: str | None = None,
    ) -> MessageView | None:
        """Take the oldest message, or return None if none has come within `wait` seconds.

        With `agent`, take only the messages for that agent. Inside an agent, it must be that one.
        """
        found = self._call(messages.receive, wait=wait, types=types, senders=senders, agent=agent)
        return next(iter(found.messages), None)

    def reply(
        self,
        command_id: str,
        text: str,
        *,
        failed: bool = False,
        files: Sequence[str | Path] = (),
        queue: bool = False,
    ) -> MessageView:
        """Answer a 명령 with its 결과, which closes it."""
        return self._call(
            messages.reply, id=command_id, text=text, failed=failed, files=files, queue=queue
        ).message

    def update(self, command_id: str, text: str) -> str:
        """Say how the work on a 명령 is going, and return the update's id."""
        return self._call(messages.update, id=command_id, text=text).id

    def stop(self, command_id: str) -> bool:
        """Ask for the work on a 명령 to stop, and return whether it already has."""
        return self._call(messages.stop, id=command_id).stopped

    def show(self, message_id: str) -> MessageDetails:
        """Return a message with its `activity` and its `thread`."""
        return self._call(messages.show, id=message_id)

    def wait(self, command_id: str, *, timeout: float | None = None) -> messages.Outcome:
        """Return a 명령 once it has ended, well or not, or raise `relay.TimedOut`."""
        return self._call(messages.wait, id=command_id, wait=timeout)

    def ask(
        self,
        text: str,
        *,
        choices: Sequence[str] = (),
        yes_no: bool = False,
        wait: float | None = None,
    ) -> questions.Reply:
        """Return the owner's answer, or raise `relay.TimedOut`. Only a yes is `is_yes`."""
        return self._call(questions.ask, text=text, choices=choices, yes_no=yes_no, wait=wait)

    def notify(
        self,
        title: str,
        body: str | None = None,
        *,
        topic: str | None = None,
        severity: Severity = "info",
        source: str | None = None,
        metadata: Any = None,
    ) -> str:
        """Log a notification and push it. Return its id."""
        made = self._call(
            notifications.notification_create,
            title=title,
            body=body,
            topic=topic,
            severity=severity,
            source=source,
            metadata=metadata,
        )
        if made.warning:
            warnings.warn(made.warning, stacklevel=2)
        return made.id

    def _call(self, operation: Operation[Q, R], /, **fields: Any) -> R:
        rt = self._rt
        said: list[str] = []
        rt.refresh_settings()
        context = Context(rt, said.append, variables=rt.environ, pid=os.getpid(), cwd=Path.cwd())
        try:
            return call(operation, context, {k: v for k, v in fields.items() if v is not None})
        finally:
            for text in said:
                warnings.warn(text, stacklevel=3)
