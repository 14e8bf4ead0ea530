"""What other features may use of messages."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # Looking a message up, and showing it.
    from relay.features.messages.attachments import paths_of
    from relay.features.messages.chat.commands import entry as chat_entry
    from relay.features.messages.commands.history import print_messages
    from relay.features.messages.model import UNDELIVERED_LIFETIME, Manner, Message
    from relay.features.messages.lines.layout import typed_at
    from relay.features.messages.store import find as find_message, get as get_message
    from relay.features.messages.views import IdRequest, MessageDetails, MessageView, view

    # Reading what the owner has typed.
    from relay.features.messages.attachments import MOST_FILES
    from relay.features.messages.chat.edits import follow as follow_edit
    from relay.features.messages.chat.matching import replied_to
    from relay.features.messages.holding.holds import put as put_hold
    from relay.features.messages.lines.layout import LINE
    from relay.features.messages.operations.send import order

    # The operations, for `relay.Client` and other features' commands.
    from relay.features.messages.operations.control import go_on, retry, stop
    from relay.features.messages.operations.history import show
    from relay.features.messages.operations.receive import Outcome, receive, wait
    from relay.features.messages.operations.send import reply, send, update

    # Sending in relay's own name, or in a worker's.
    from relay.features.messages.orders.obstacles import absence
    from relay.features.messages.sending.replies import (
        answer as answer_order,
        update as update_order,
    )
    from relay.features.messages.sending.sender import (
        Draft,
        enqueue,
        order_behind,
        send as send_draft,
    )

    # Which files may go to Telegram.
    from relay.features.messages.sending.disclosure import doubt as doubt_about_file

    # Handing what has arrived to a reader.
    from relay.features.messages.holding.brake import is_paused
    from relay.features.messages.receiving.readers import (
        Claimant,
        each_untaken,
        is_being_read,
        is_reader_waiting,
        take,
    )
    from relay.features.messages.receiving.untaken import (
        Selection,
        Untaken,
        awaited_agents,
        pass_over,
        place_in_queue,
    )

    # Working on an order.
    from relay.features.messages.orders.cancellation import confirm_stop, stop as stop_order
    from relay.features.messages.orders.events import report_trouble, set_activity
    from relay.features.messages.store import OF_AGENTS, awaits_results, is_to_stop, orders_taken_by
    from relay.features.messages.orders.threads import join as join_order
    from relay.features.messages.orders.wording import stall_update

    # Going on with a stalled order, or handing it over.
    from relay.features.messages.operations.history import whereabouts
    from relay.features.messages.orders.succession import catch_up, close_request, hand_over
    from relay.features.messages.store import to_be_continued

    # Following orders in the chat.
    from relay.features.messages.lines.feedback import (
        CARD,
        asked_at,
        has_updates_post,
        is_given_here,
    )
    from relay.features.messages.store import followed_orders, thread as thread_of

    # Asking the owner whether a held order may begin.
    from relay.features.messages.holding.confirmation import (
        ask_again,
        decide as decide_hold,
        waiting as waiting_holds,
    )
    from relay.features.messages.holding.holds import TABLE as HOLDS_TABLE, Hold

    # How things stand, for `relay status`.
    from relay.features.messages.orders.expiry import settle
    from relay.features.messages.store import count_for_recv, counts, failed_since, newest_open

    # Showing messages on the page, and doing what its buttons ask.
    from relay.features.messages.model import MessageId
    from relay.features.messages.orders.steering import (
        KIND as STEER_KIND,
        Action,
        Steer,
        ask as ask_to_steer,
        carry_out as steer,
        receive as receive_steer,
    )
    from relay.features.messages.orders.threads import follow_up_target
    from relay.features.messages.page import (
        FileView,
        MessageRow,
        RowsRequest,
        conversation as page_conversation,
        failures as page_failures,
        files as page_files,
        is_first_hand,
        is_markdown,
        listed as page_listed,
        row as page_row,
        unfinished as page_unfinished,
    )
    from relay.features.messages.views import HistoryEntry, RunView

    # Following a device that was renamed or removed.
    from relay.features.messages.orders.cancellation import cancel_stranded
    from relay.features.messages.store import rename_device as rename_in_messages
else:
    __getattr__ = deferred.attributes(__name__)
