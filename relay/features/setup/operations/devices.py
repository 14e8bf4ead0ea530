"""Adding, inviting and removing devices."""

from pathlib import Path

from relay.features.setup.devices import invitations, renaming, roster
from relay.features.setup.dialogue import Dialogue
from relay.features.setup.init.interview import Presets, set_up
from relay.features.setup.operations.settings import Initialised
from relay.features.setup.settings_files import SettingsDraft
from relay.operations.context import Context
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.settings.routing import usable_bots


class Named(Request):
    name: str


class AddRequest(Named):
    emoji: str | None = None


class Changed(Result):
    name: str
    emoji: str
    written: list[Path]


@operation("devices.add")
def add(context: Context, request: AddRequest) -> Changed:
    """Add a device to this machine's settings, asking for its token if no file has it."""
    device, written = roster.add(context.rt, request.name, request.emoji, Dialogue.of(context))
    context.rt.refresh_settings()
    return Changed(name=device.name, emoji=device.emoji, written=written)


@operation("devices.remove")
def remove(context: Context, request: Named) -> Changed:
    """Remove a device from this machine's settings, and fail the messages that wait for it."""
    device, written = roster.remove(context.rt, request.name, Dialogue.of(context))
    context.rt.refresh_settings()
    renaming.follow_settings(context.rt)
    return Changed(name=device.name, emoji=device.emoji, written=written)


class Invite(Request):
    name: str | None = None


class Invited(Result):
    """`added` is the device, if the invitation had to add it here first."""

    code: str
    added: Changed | None


@operation("devices.invite")
def invite(context: Context, request: Invite) -> Invited:
    """Return the code by which a new machine joins. It holds every token."""
    rt, name, added = context.rt, request.name, None
    rt.settings.require_device()
    if name is not None:
        known = rt.settings.table.get(name)
        if known is None or known.name not in usable_bots(rt.settings):
            added = add(context, AddRequest(name=name))
        name = rt.settings.table.find(name).name
        if name == rt.settings.here:
            context.warn(f"this machine is {name} too. Stop its daemon before the new one starts.")
    return Invited(code=invitations.compose(rt.settings, name).encode(), added=added)


class Join(Request):
    device: str | None = None
    force: bool = False


@operation("devices.join")
def join(context: Context, request: Join) -> Initialised:
    """Ask for an invitation, check what it holds with Telegram, and write the settings."""
    dialogue = Dialogue.of(context)
    invitation = invitations.ask_for(dialogue)
    choices = Presets(
        device=request.device or invitation.device,
        force=request.force,
        invitation=SettingsDraft(invitation.tables, invitation.variables),
    )
    device, written = set_up(context.rt, choices, dialogue)
    return Initialised(device=device, written=written)
