"""Whom the owner's words reach. Nothing here has an effect.

`decide` holds all the rules, in their order. Where they leave a doubt it asks, since a message
that waits for a tap does less harm than one that reaches the wrong agent.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from relay.protocol.addresses import Address, agent_name, nearest_agent_name, parse_address
from relay.protocol.devices import Devices, fold
from relay.protocol.times import HOUR

LAST_SECONDS = 3 * HOUR

_ADDRESSED = re.compile(r"\s*([^\s/:：]+)/([^\s:：]*)[:：]\s*(.*)", re.DOTALL)
_NAMED = re.compile(r"\s*([\w.-]+)[:：](?!//)\s*(.*)", re.DOTALL)
_WORD = re.compile(r"\s*(\S+?)[:：]?(?:\s|$)")
_TWO_WORDS = re.compile(
    r"\s*[@/]?(?P<device>[^\s/\\:：]{1,40})(?P<between>\s*[/\\:：]\s*|\s+)(?P<name>[\w.-]{1,64})"
    r"(?P<after>\s*[:：;,]\s*|\s+|$)(?P<rest>.*)",
    re.DOTALL,
)
_ONE_WORD = re.compile(r"\s*(?:@([\w.-]+)[:：;,]?|([^\s/:：;]+)\s?[:：;])(?!//)\s*(.*)", re.DOTALL)
# Skills have names such as `plugin:code-review`. A Korean particle after a name makes it prose.
_COMMAND = re.compile(r"\s*/([A-Za-z][A-Za-z0-9_:-]*|(?![\x00-\x7f])\w+)(?:@\w+)?(?:\s|$)")
_ROOT_FOLDERS = re.compile("bin|boot|dev|etc|home|lib|mnt|opt|proc|root|srv|sys|tmp|usr|var|Users")


class Rule(Enum):
    ADDRESS = auto()
    REPLY = auto()
    NAME = auto()
    USE = auto()
    DEFAULT = auto()
    LAST = auto()
    ONLY = auto()
    DEVICE = auto()


@dataclass(frozen=True)
class Situation:
    """All that counts besides the words."""

    devices: Devices
    here: str
    # Every agent that is known on any device, and whether it is running.
    agents: Mapping[Address, bool] = field(default_factory=dict)
    # Whose post it replies to. A digest, or lines that were joined, can be those of several.
    replied: Sequence[Address] = ()
    topic: Address | None = None
    used: Address | None = None
    # What takes this device's unaddressed messages, if anything does.
    default: Address | None = None
    # Whom the owner last addressed in this chat, and how many seconds before these words.
    last: Address | None = None
    last_age: float = 0


class Choice(NamedTuple):
    """`text` is the end of the words: all of them, or what follows their address."""

    to: Address
    text: str


class Reach(NamedTuple):
    choice: Choice
    rule: Rule

    @property
    def choices(self) -> Sequence[Choice]:
        return [self.choice]

    @property
    def is_addressed(self) -> bool:
        """Whether the owner has picked the address with these very words."""
        return self.rule in (Rule.ADDRESS, Rule.REPLY, Rule.NAME)


class Doubt(NamedTuple):
    choices: Sequence[Choice]
    is_slip: bool = False


def decide(words: str, known: Situation) -> Reach | Doubt:
    """Raise RelayError if the words start with an address whose agent's name cannot be one."""
    if written := written_address(words, known.devices):
        meant = _near(written.to, known) if written.to not in _familiar(known) else []
        if meant:
            return Doubt([*(Choice(each, written.text) for each in meant), written], is_slip=True)
        return Reach(written, Rule.ADDRESS)
    usual = _unless_slipped(words, known)
    if isinstance(usual, Reach) and usual.rule is Rule.NAME:
        return usual
    guesses = _slips(words, known)
    if not guesses:
        return usual
    # The words may be no address after all, so where they would have gone is offered too.
    others = usual.choices
    if [each.to for each in guesses] == [each.to for each in others] and not _has_slash(words):
        return usual
    if command_in(guesses[0].text):  # Anyone else would get it as prose.
        return Doubt(guesses, is_slip=True)
    guessed = {each.to for each in guesses}
    return Doubt([*guesses, *(each for each in others if each.to not in guessed)], is_slip=True)


def written_address(words: str, devices: Devices) -> Choice | None:
    """Split `wsl/api: text`, if it starts with a known device and a slash."""
    match = _ADDRESSED.fullmatch(words)
    if match is None or (device := devices.get(match[1])) is None:
        return None
    return Choice(Address(device.name, agent_name(match[2]) if match[2] else None), match[3])


def heading(words: str, devices: Devices) -> str:
    """Return the start of the words that may be an address or a name, whatever agents exist."""
    if written := written_address(words, devices):
        return words.removesuffix(written.text)
    two = _TWO_WORDS.fullmatch(words)
    if two and (two["between"].strip() or ":" in two["after"]):
        return words.removesuffix(two["rest"])
    return words.removesuffix(one[3]) if (one := _ONE_WORD.fullmatch(words)) else ""


def first_word(words: str) -> tuple[str, str]:
    """Split what follows a command into a word that may be an address, and the rest."""
    match = _WORD.match(words)
    return (match[1], words[match.end() :]) if match else ("", "")


def is_address(word: str, known: Situation) -> bool:
    """Whether a command's first word names a device or an agent."""
    return bool(known.devices.get(word.partition("/")[0]) or _named(word, known))


def is_name_of(words: str, address: Address) -> bool:
    return fold(words) in (str(address), address.agent)


def addresses_meant(word: str, known: Situation) -> list[Address]:
    """Read the word after `/to` or `/use`. A device's name always means the device."""
    if "/" not in word and not known.devices.get(word) and (named := _named(word, known)):
        return named
    return [parse_address(word, known.devices)]


def command_in(text: str) -> str | None:
    """Return the name of the command that a text is. A path or a sentence is none."""
    match = _COMMAND.match(text)
    return match[1] if match and not _ROOT_FOLDERS.fullmatch(match[1]) else None


def _unless_slipped(words: str, known: Situation) -> Reach | Doubt:
    match = _NAMED.fullmatch(words)
    by_name = [Choice(each, match[2]) for each in _named(match[1], known)] if match else []
    if context := known.replied or ([known.topic] if known.topic else []):
        texts = dict(by_name)
        choices = [Choice(each, texts.get(each, words)) for each in context]
        # Another agent would get the command as prose.
        if by_name and command_in(by_name[0].text) and not texts.keys() & {*context}:
            return Doubt(by_name)
        return one_of(choices, Rule.REPLY)
    if by_name:
        return one_of(by_name, Rule.NAME)
    last = known.last if known.last_age <= LAST_SECONDS else None
    for address, rule in (known.used, Rule.USE), (known.default, Rule.DEFAULT), (last, Rule.LAST):
        if address:
            return Reach(Choice(address, words), rule)
    if running := [Choice(each, words) for each, runs in known.agents.items() if runs]:
        return one_of(running, Rule.ONLY)
    return Reach(Choice(Address(known.here), words), Rule.DEVICE)


def one_of(choices: Sequence[Choice], rule: Rule) -> Reach | Doubt:
    return Doubt(choices) if choices[1:] else Reach(choices[0], rule)


def _slips(words: str, known: Situation) -> list[Choice]:
    """Return what the start of the words may have been meant as, if it is nearly an address."""
    if one_off := [*_one_letter_off(words.lstrip(), known)]:
        return one_off
    if (two := _TWO_WORDS.fullmatch(words)) and (meant := _two_words(two, known)):
        return [Choice(each, two["rest"]) for each in meant]
    if (one := _ONE_WORD.fullmatch(words)) is None:
        return []
    word, rest = fold(one[1] or one[2]), one[3]
    if named := _named(word, known):
        # With its colon it is no slip, and the rules have given it its turn.
        return [] if _NAMED.fullmatch(words) else [Choice(each, rest) for each in named]
    if device := known.devices.get(word):
        there = [each for each, runs in known.agents.items() if runs and each.device == device.name]
        return [Choice(each, rest) for each in [*there, Address(device.name)]]
    return [Choice(each, rest) for each in known.agents if _is_near(word, str(each.agent))]


def _one_letter_off(words: str, known: Situation) -> Iterator[Choice]:
    """Yield the agents whose `device/name:` the words start with, but for one slip."""
    ends = [match.end() for match in re.finditer(r"[^\s:](?=\s|$)|:", words[:150])]
    for each in known.agents:
        spellings = known.devices.party(each.device).spellings
        heads = [f"{device}/{each.agent}:" for device in spellings]
        fitting = (n for n in ends for head in heads if _is_near(fold(words[:n]), head))
        if end := max(fitting, default=0):
            yield Choice(each, words[end:].lstrip())


def _two_words(match: re.Match[str], known: Situation) -> list[Address]:
    name, device = fold(match["name"]).rstrip("."), known.devices.get(match["device"])
    has_slash, has_colon = _has_slash(match[0]), bool(re.search("[:：]", match["after"]))
    if device and has_slash:
        typed = Address(device.name, nearest_agent_name(name))
        return [typed] if typed in known.agents else _near(typed, known) or [typed]
    if device:
        is_marked = has_colon or match["between"].strip()
        typed = Address(device.name, name)
        return [typed] if is_marked and typed in known.agents else []
    if not has_slash:
        return []
    spelled = fold(match["device"])
    near = [d.name for d in known.devices.in_use if any(_is_near(spelled, s) for s in d.spellings)]
    named = _named(name, known)
    if there := [each for each in named if each.device in near]:
        return there
    return (named or [Address(each, nearest_agent_name(name)) for each in near]) * has_colon


def _has_slash(words: str) -> bool:
    match = _TWO_WORDS.fullmatch(words)
    return match is not None and match["between"].strip() in ("/", "\\")


def _named(word: str, known: Situation) -> list[Address]:
    return [each for each in known.agents if each.agent == fold(word)]


def _familiar(known: Situation) -> Iterable[Address | None]:
    """A reader that uses `recv --as` is in no roster, so an address that was just used counts."""
    return {*known.agents, *known.replied, known.topic, known.used, known.last}


def _near(typed: Address, known: Situation) -> list[Address]:
    """Return the agents of that device whose name is a slip away, or has a particle added."""
    name = typed.agent or ""
    return [
        each
        for each in known.agents
        if each.device == typed.device
        and (_is_near(name, str(each.agent)) or re.sub("[가-힣]+$", "", name) == each.agent)
    ]


def _is_near(typed: str, name: str) -> bool:
    """Whether one letter was added, dropped, changed or swapped with the next."""
    if len(name) < 3 or abs(len(typed) - len(name)) > 1:
        return False
    same = len([*takewhile(lambda pair: pair[0] == pair[1], zip(typed, name, strict=False))])
    one, other = typed[same:], name[same:]
    swapped = one[1:2] + one[:1] + one[2:]
    return other[1:] in (one, one[1:]) or other in (one[1:], swapped)
