"""The official MCP client, driving a real `relay mcp` over its standard streams."""

import json
import sys
from contextlib import contextmanager
from functools import partial
from typing import Any

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.extension import ClientExtension, NotificationBinding
from pydantic import BaseModel


class Event(BaseModel):
    content: str
    meta: dict[str, Any]


class Channel(ClientExtension):
    identifier = "test.relay/channel"

    def __init__(self):
        self.events = []

    def notifications(self):
        return [
            NotificationBinding(
                method="notifications/claude/channel", params_type=Event, handler=self._heard
            )
        ]

    async def _heard(self, event):
        self.events.append(event)


class Agent:
    def __init__(self, portal, client, events):
        self.portal, self.client, self.events = portal, client, events

    def begin(self, tool, /, **arguments):
        """Start a call, and return its future."""
        return self.portal.start_task_soon(partial(self.client.call_tool, tool, arguments))

    def call(self, tool, /, **arguments):
        result = self.begin(tool, **arguments).result(100)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def fails(self, tool, /, **arguments):
        result = self.begin(tool, **arguments).result(100)
        assert result.is_error, result
        return result.content[0].text


@contextmanager
def agent_on(machine, *options, mode="auto"):
    """The agent works in the folder `work` of the machine's home."""
    (folder := machine.home / "work").mkdir(exist_ok=True)
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "relay", "mcp", *options], env=machine.env, cwd=folder
    )
    channel = Channel()
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(
            Client(server, mode=mode, extensions=[channel])
        ) as client,
    ):
        yield Agent(portal, client, channel.events)


def servers(machine):
    """Return the processes that serve this machine's agents, stand-ins included."""
    return [
        process
        for process in psutil.Process().children(recursive=True)
        if (seen := process.as_dict(["cmdline", "environ"]))["environ"]
        and "mcp" in seen["cmdline"]
        and seen["environ"].get("HOME") == str(machine.home)
    ]


def letter(text, sender="wsl", to="wsl", kind="알림", **options):
    return {"from": sender, "to": to, "type": kind, "text": text, **options}
