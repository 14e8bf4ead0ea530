"""What the page's frame needs to know of this device."""

from relay.features.board.api import BoardSections
from relay.features.notifications.api import Channels, log_choices
from relay.operations.context import Context
from relay.operations.models import Nothing, Result
from relay.operations.registry import operation


class About(Result):
    """A `…_home` is the other device that keeps that part."""

    device: str | None
    emoji: str | None
    language: str
    notify_home: str | None
    board_home: str | None
    channels: list[str]
    topics: list[str]


@operation("page.about", read_only=True, page=True)
def about(context: Context, request: Nothing) -> About:
    rt, settings = context.rt, context.rt.settings
    named = BoardSections.of(settings).board.home
    board = named and settings.device_named(named, "board", "home")
    return About(
        device=settings.here,
        emoji=settings.here and settings.table.find(settings.here).emoji,
        language=rt.language,
        notify_home=Channels.of(settings).home,
        board_home=None if board == settings.here else board,
        **log_choices(rt),
    )
