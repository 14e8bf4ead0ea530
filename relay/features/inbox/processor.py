"""One pass over an agent's incoming/: check each file, hand it to its contract, and move it."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from relay.features.inbox.catalogue import Catalogue
from relay.features.inbox.contracts import Contract, Mode, Postponed, Verdict
from relay.features.inbox.delivery import deliver
from relay.features.inbox.folders import File, Inbox, device_of, holding
from relay.features.inbox.handled_ids import HandledIds
from relay.features.inbox.letters import Invalid, Letter, Unparsable, same_agent
from relay.protocol.ids import new_id
from relay.protocol.language import phrase
from relay.protocol.text import excerpt, for_terminal
from relay.runtime import Runtime
from relay.system.logs import log
from relay.system.programs import Stopped

SETTLE_SECONDS = 2.0
STILL_WRITTEN = Verdict("pending", "it may still be being written.")
_NAMED_IN_ALERT = 5

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Processed:
    """What became of one file. It is `stuck` if it is pending through a fault elsewhere."""

    file: str
    message_id: str | None
    topic: str | None
    verdict: Verdict
    stuck: bool = False


def process(
    rt: Runtime, catalogue: Catalogue, inbox: Inbox, mode: Mode, progress: Progress | None = None
) -> list[Processed]:
    """Deal with every incoming file, and raise one alert for all that failed."""
    with holding(rt.settings, inbox.lock_name, mode.stop):
        return _Pass(rt, catalogue, inbox, mode).run(progress)


class _Pass:
    def __init__(self, rt: Runtime, catalogue: Catalogue, inbox: Inbox, mode: Mode) -> None:
        self._rt, self._catalogue, self._inbox, self._mode = rt, catalogue, inbox, mode
        self._handled = HandledIds(rt.settings)
        self._elsewhere = device_of(inbox.agent, rt.settings)
        self._failed: list[Processed] = []
        # Set from the first failure until its alert is raised, so that a crash cannot lose it.
        self._owed = f"inbox.alert_owed.{inbox.agent}"

    def run(self, progress: Progress | None) -> list[Processed]:
        self._alert()
        files = self._inbox.files("incoming")
        results: list[Processed] = []
        try:
            for file in sorted(files, key=self._rank):
                if self._mode.stop.is_set() or self._mode.is_outdated():
                    raise Stopped("relay is stopping or reloading.")
                results.append(self._step(file))
                if progress is not None:
                    progress(len(results), len(files))
        finally:
            self._alert()
        return results

    def _rank(self, file: File) -> tuple[str, float]:
        """Return a sort key. The file is read again later, since all might not fit in memory."""
        letter = file.peek()
        if letter is None or (contract := self._catalogue.contracts.get(letter.topic)) is None:
            return "", file.changed
        return contract.sort_key(letter.payload) or "", letter.created or file.changed

    def _step(self, file: File) -> Processed:
        letter, contract, stuck = None, None, False
        try:
            letter = file.read()
            if not file.is_unchanged():  # It has changed since the files were sorted.
                verdict = STILL_WRITTEN
            elif early := self._without_contract(file, letter):
                verdict = early
            else:
                contract = self._catalogue.check(letter)
                verdict = contract.handle(letter, self._mode)
        except Invalid as error:
            fresh = abs(time.time() - file.changed) < SETTLE_SECONDS
            unsettled = (isinstance(error, Unparsable) and fresh) or not file.is_unchanged()
            verdict = STILL_WRITTEN if unsettled else Verdict("failed", str(error))
        except Postponed as error:
            verdict, stuck = Verdict("pending", str(error)), True
        if verdict.reason and verdict is not STILL_WRITTEN:
            verdict = replace(verdict, reason=self._rt.settings.redact(verdict.reason))
        message_id, topic = (letter.id, letter.topic) if letter else (None, None)
        result = Processed(file.name, message_id, topic, verdict, stuck)
        if verdict.outcome != "pending":
            self._conclude(file, result, letter, contract)
        return result

    def _without_contract(self, file: File, letter: Letter) -> Verdict | None:
        if not same_agent(letter.to, self._inbox.agent):
            raise Invalid(
                f"it is addressed to {letter.to}, but lies in {self._inbox.agent}'s inbox. "
                "Move it, or correct `to`."
            )
        if letter.id in self._handled:
            return Verdict("duplicate", "its message_id has been handled before.")
        if self._elsewhere is None:
            return None
        if not self._mode.dry_run:
            carrier_id = hashlib.sha256(repr((letter.id, file.signature)).encode()).hexdigest()
            deliver(self._rt, letter, carrier_id[:16])
        return Verdict("processed", f"passed on to {self._elsewhere}.")

    def _conclude(
        self, file: File, result: Processed, letter: Letter | None, contract: Contract | None
    ) -> None:
        """Record first and move second: after a crash in between, the file is just a repeat."""
        outcome, live = result.verdict.outcome, not self._mode.dry_run
        if letter and contract and outcome == "processed":
            self._handled.add(letter.id, save=live)
        if not live:
            return
        # A file that was replaced meanwhile is a new one, which the next pass takes.
        if file.is_unchanged():
            if outcome == "failed":
                if not self._failed:
                    self._rt.db.remember(self._owed, new_id())
                self._failed.append(result)
                self._inbox.move(file, "failed", f"{for_terminal(result.verdict.reason or '')}\n")
            else:
                self._inbox.move(file, "processed")
        if letter and contract:
            contract.after_move(letter)
        log.info("inbox.concluded", agent=self._inbox.agent, file=file.name, outcome=outcome)

    def _alert(self) -> None:
        if self._mode.dry_run or not (key := self._rt.db.recall(self._owed)):
            return
        agent, count = self._inbox.agent, len(self._failed)
        lines = [
            f"{excerpt(result.file, 40)}: {excerpt(result.verdict.reason or '', 500 // count + 80)}"
            for result in self._failed[:_NAMED_IN_ALERT]
        ]
        title = {
            0: phrase("Envelopes failed in {agent}'s inbox"),
            1: phrase("An envelope failed in {agent}'s inbox"),
        }.get(count, phrase("{count:,} envelopes failed in {agent}'s inbox"))
        self._rt.alert(
            self._rt.tr(title, agent=agent, count=count),
            "\n".join([*lines, self._rt.tr("See `relay inbox list {agent}`.", agent=agent)]),
            source="inbox",
            once=f"inbox:{key}",
        )
        self._rt.db.remember(self._owed, None)
