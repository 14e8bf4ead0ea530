"""Turning a voice note into words, by the program that `transcribe` names."""

import tempfile
import threading
from pathlib import Path

from relay.errors import RelayError
from relay.features.conversation.settings import ConversationSections
from relay.protocol.text import for_terminal, is_blank
from relay.runtime import Runtime
from relay.system.programs import run_program


def is_set_up(rt: Runtime) -> bool:
    return ConversationSections.of(rt.settings).transcribe is not None


def transcribe(rt: Runtime, audio: bytes, stop: threading.Event | None) -> str:
    """Return the words, or raise a RelayError that says why there are none."""
    given = ConversationSections.of(rt.settings)
    if given.transcribe is None:
        raise RelayError(rt.tr("`transcribe` is not set."))
    with tempfile.TemporaryDirectory(prefix="relay-voice-") as folder:
        path = Path(folder, "voice.ogg")
        path.write_bytes(audio)
        command = [*given.transcribe, str(path)]
        done = run_program(
            rt.settings, rt.environ, command, timeout=given.transcribe_timeout, stop=stop
        )
    if done.code:
        raise RelayError(f"{given.transcribe[0]} {done.problem()}")
    if is_blank(done.text):
        raise RelayError(rt.tr("{program} printed no words.", program=given.transcribe[0]))
    return for_terminal(done.text).strip()
