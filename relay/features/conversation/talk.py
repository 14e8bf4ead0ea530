"""The owner's words for agents: plain text, `/to`, `/next` and `/use`, and edits of those."""

from dataclasses import replace

from relay.errors import RelayError, UsageError, did_you_mean
from relay.faces.chat.commands import by_name, parse_command
from relay.faces.chat.conversation import ANSWER
from relay.faces.chat.part import Answer, ChatPart, Command, Pass, Said, Tap
from relay.features.conversation import drafts, orders, routing, rules, voice
from relay.features.conversation.rules import Choice, Doubt, Reach, Rule
from relay.features.messages.api import LINE, Message, follow_edit
from relay.operations.context import Context
from relay.protocol.addresses import Address
from relay.protocol.header import parse_line
from relay.protocol.language import phrase
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.telegram import post_queue, topics
from relay.telegram.post import Button, Post

# After an address these are still relay's: a program's own would need its keyboard, or wait.
_RELAYS_OWN = ("diff", "get", "screen", "watch", "unwatch", "model", "stop")


def _text(context: Context, said: Said) -> Answer:
    return _say(context, said, said.plain, joins=True)


def _next(context: Context, said: Said) -> Answer:
    if not (said.rest.strip() or said.files):
        raise UsageError(context.rt.tr("say what comes next, as in: /next run the tests"))
    return _say(context, said, said.rest, joins=False)


def _to(context: Context, said: Said) -> Answer:
    rt, (word, text) = context.rt, rules.first_word(said.rest)
    if not word:
        raise UsageError(rt.tr("say for whom, as in: /to wsl/api run the tests"))
    choices = [Choice(to, text) for to in rules.addresses_meant(word, routing.situation(rt, said))]
    return _obey(context, said, rules.one_of(choices, Rule.ADDRESS), joins=True)


def _say(context: Context, said: Said, words: str, *, joins: bool) -> Answer:
    rt = context.rt
    if name := rules.command_in(said.marked(words)):
        hint = did_you_mean(f"/{name}", [f"/{each}" for each in by_name(rt) if each != name])
        unknown = rt.tr(
            "/{name} was not sent. For an agent's own command, put the address first, as in "
            "wsl/api: /{name}. To send it as words, put it in backticks.",
            name=name[:32],
        )
        raise UsageError(unknown + rt.tr(hint))
    return _obey(context, said, rules.decide(words, routing.situation(rt, said)), joins=joins)


def _obey(context: Context, said: Said, verdict: Reach | Doubt, *, joins: bool) -> Answer:
    rt = context.rt
    if isinstance(verdict, Doubt):
        versions = [orders.draft(context, said, *each, joins=joins) for each in verdict.choices]
        if verdict.is_slip:
            drafts.ask(
                rt, versions, rt.tr("That starts almost like an address. Who should get it?")
            )
        else:
            drafts.ask(rt, versions, rt.tr("Who should get this?"))
        return None
    to, text = verdict.choice
    is_refused = rules.command_in(said.marked(text)) and to not in routing.known_agents(rt)
    if verdict.is_addressed and not is_refused:
        routing.note_addressed(rt, said.sent, to, said.at)
    typed = parse_command(said.marked(text))
    if typed and typed.name in _RELAYS_OWN and (own := by_name(rt).get(typed.name)):
        return own[0].run(context, replace(said, rest=typed.rest, address=to))
    given = orders.draft(context, said, to, text, joins=joins)
    if given.has_voice and voice.is_set_up(rt):
        drafts.give_soon(rt, given)
    else:
        orders.give(rt, *orders.fetch(rt, given))
    return None


def _use(context: Context, said: Said) -> Answer:
    rt, known = context.rt, routing.situation(context.rt, said)
    offered = sorted(known.agents, key=lambda each: not known.agents[each])
    if word := said.rest.strip():
        offered = rules.addresses_meant(word.rstrip(":："), known)
        if not offered[1:]:
            return _choose(rt, said, offered[0])
    others = [each for each in offered if each != known.used][: drafts.MOST_CHOICES]
    rows = [[Button(str(each), f"use:{fingerprint(str(each))}")] for each in others]
    rows += [[Button(rt.tr("Let relay choose"), "use:")]] * bool(known.used)
    return Post(_usage(rt, known.used), buttons=rows)


def _use_tapped(context: Context, tap: Tap) -> str:
    rt, used = context.rt, routing.agent_by_key(context.rt, tap.data)
    if tap.data and used is None:
        return rt.tr("That agent is no longer known, so nothing was done.")
    with rt.db.transaction():
        text = _choose(rt, tap, used)
        for _, subject in tap.subjects:
            post_queue.edit(rt, ANSWER, subject, Post(text), soon=True)
    return text


def _choose(rt: Runtime, asked: Said | Tap, used: Address | None) -> str:
    """A topic outranks `/use`, so the one that this was asked in follows it if it can."""
    routing.use(rt, asked.sent, used)
    if used and (thread := asked.place.thread) and topics.name_of(rt.db, asked.sent, thread):
        topics.adopt(rt.db, asked.sent, thread, str(used))
        if (own := topics.name_of(rt.db, asked.sent, thread)) != str(used):
            here = rt.tr("In this topic it still goes to {address}.", address=own)
            return f"{_usage(rt, used)} {here}"
    return _usage(rt, used)


def _usage(rt: Runtime, used: Address | None) -> str:
    if used:
        return rt.tr("Plain text goes to {address}. /use changes that.", address=used)
    return rt.tr("relay chooses whom plain text goes to, and asks if it cannot tell.")


def _edited(context: Context, before: Said, said: Said) -> Answer | Pass:
    """A draft starts again as a new message, and so does an order with more than new words."""
    rt = context.rt
    for kind, subject in post_queue.about(rt, said.sent):
        if kind == LINE.name and subject != context.id:
            drafts.withdraw(rt, subject, rt.tr("Replaced by your edit."))

    def new_text(order: Message) -> str | None:
        old, new = _parts(rt, before), _parts(rt, said)
        if not (old and new) or old[0] != new[0]:
            return None
        # Its start may have been read as an address, or as words.
        return said.marked(new[1] if order.text == before.marked(old[1]) else new[2])

    return follow_edit(context, before, said, LINE, new_text)


def _parts(rt: Runtime, said: Said) -> tuple[str, str, str] | None:
    """Return all that may decide where an order goes, its words, and those less any address.

    Return None if it makes no order, or one whose text is not just the words.
    """
    typed, words = parse_command(said.plain), said.plain
    if typed and typed.name == "to":
        words = rest = rules.first_word(typed.rest)[1]
    else:
        words = typed.rest if typed and typed.name == "next" else words
        try:
            if parse_line(words, rt.settings.table):
                return None
            rest = words.removeprefix(rules.heading(words, rt.settings.table))
        except RelayError:
            return None
    is_command = any(rules.command_in(said.marked(each)) for each in (words, rest))
    if is_command or any(file.is_spoken for file in said.files):
        return None
    return said.plain.removesuffix(rest).strip(), words, rest


def _introduction(context: Context) -> str:
    return context.rt.tr(
        "To talk to an agent, start with its address:\n"
        "wsl/api: run the tests\n\n"
        "After that just write, or reply to its messages. If relay cannot tell who is meant, it "
        "asks. What you write while the agent works joins that work, and /next waits until it is "
        "done. Photos, files and voice go along.\n\n"
        "/agents lists the agents, and /stop stops one."
    )


def _help(context: Context) -> str:
    return context.rt.tr(
        "/to ADDRESS text gives an order to an agent or a device.\n"
        "ADDRESS: /name runs that agent's own command or skill."
    )


CHAT: ChatPart = ChatPart(
    commands=[
        Command("use", phrase("Choose whom plain text goes to"), _use, acts=True),
        Command("next", phrase("Queue an order behind the present work"), _next, acts=True),
        Command("to", "", _to, acts=True, in_menu=False),
        Command("pending", phrase("Open questions, and open and failed orders"), drafts.pending),
    ],
    replies={drafts.WHOM.name: drafts.replied},
    taps={drafts.WHOM.name: drafts.tapped, "use": _use_tapped},
    text=_text,
    edited=_edited,
    introduction=_introduction,
    help=_help,
)
