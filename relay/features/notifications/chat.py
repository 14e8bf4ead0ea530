"""Notifications in the chat."""

from relay.faces.chat.part import ChatPart
from relay.features.notifications.pushes import PUSH

CHAT = ChatPart(kinds=[PUSH])
