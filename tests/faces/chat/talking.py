"""Typing in the chat as the owner, and reading what comes back."""

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import OWNER
from relay.system.health import ask_health


def chat_health(machine):
    return ask_health(machine.paths.state).of("chat")


def is_listening(machine):
    health = chat_health(machine)
    return health.problem is None and (health.note or "").startswith("listening")


def listen(*machines):
    for machine in machines:
        machine.launch()
    for machine in machines:
        machine.start()
        eventually(lambda machine=machine: is_listening(machine))


def answers_to(telegram, name, number, chat=OWNER):
    return [message for message in telegram.messages(name, chat) if message.reply_to == number]


def ask(telegram, name, text, chat=OWNER, **options):
    """Say something, and return the bot's answer to it."""
    number = telegram.say(name, text, chat=chat, **options)
    return eventually(lambda: answers_to(telegram, name, number, chat))[0].text


def posted(telegram, name, words):
    """Wait for the bot's newest message that holds these words."""

    def matching():
        return [each for each in telegram.messages(name) if words in (each.text or "")]

    return eventually(matching)[-1]
