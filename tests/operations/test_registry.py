"""Exactly what each face offers. A new line here gives someone a new power."""

import pytest

from relay.errors import RelayError
from relay.main import ROOT
from relay.operations.context import Context, Face
from relay.operations.dispatch import call
from relay.operations.registry import find, offered_to

# One operation to a line, and who may call it besides this device's own commands.
OFFERS = """
agents.check_free                   peer
agents.diff                         peer chat page
agents.file                         peer chat
agents.install
agents.list                         mcp chat page
agents.projects                     peer chat page
agents.quit                         peer chat page
agents.roster                       peer
agents.start                        peer chat page
agents.uninstall
backups.backup
backups.restore
board.await_ready                   peer
board.brief                         peer mcp
board.checkpoint                    peer mcp
board.claim                         peer mcp
board.claim_next                    peer mcp
board.done                          peer mcp
board.log                           peer mcp
board.note                          peer mcp
board.overview                      peer mcp chat page
board.path                          peer mcp
board.post                          peer mcp page
board.refresh                       peer mcp
board.release                       peer mcp
board.run_create                    peer mcp
board.show                          peer mcp page
board.sweep                         peer mcp
board.worker                        peer mcp
checks.list                         peer mcp chat
checks.ping                         peer
checks.report_run
conversation.screen                 peer
conversation.stop                   peer
devices.add
devices.invite
devices.join
devices.remove
finance.balance_send
finance.chart                       page
finance.ledger_entries
finance.ledger_export
finance.ledger_history              page
finance.ledger_move
finance.ledger_open
finance.ledger_show
finance.ledger_void
finance.report                      page
finance.reports                     page
finance.settle
inbox.done                          peer mcp
inbox.list_inboxes                  peer mcp chat
inbox.new_topic
inbox.process                       peer mcp
inbox.retry                         peer mcp
inbox.send                          peer mcp
inbox.show                          peer mcp
inbox.topics                        peer mcp
jobs.list_jobs                      peer chat
jobs.run_job
messages.cancel                     mcp chat page
messages.confirm
messages.go_on                      chat page
messages.history                    peer mcp chat page
messages.order                      chat page
messages.pause                      chat page
messages.receive                    mcp http
messages.reply                      mcp http
messages.resume                     chat page
messages.retry                      mcp chat page
messages.send                       mcp http chat
messages.show                       peer mcp http chat page
messages.stop                       mcp http chat page
messages.take                       mcp
messages.update                     mcp http
messages.wait                       mcp http
messages.whereabouts                peer
notify.channel_subscribe            peer mcp page
notify.channel_subscriptions_list   peer mcp page
notify.channel_unsubscribe          peer mcp page
notify.mail_ingest                  peer mcp http
notify.mute                         peer chat page
notify.mutes                        peer page
notify.notification_create          peer mcp http
notify.notification_get             peer page
notify.notification_recent          peer mcp http
notify.topic_get                    peer mcp
notify.topic_list                   peer mcp page
notify.unmute                       peer chat page
page.about                          page
page.board_item                     page
page.dismiss_all                    page
page.file                           peer page
page.message                        page
page.messages                       page
page.needs                          page
page.notification                   page
page.notifications                  page
page.order                          page
page.overview                       page
page.report                         page
page.steer                          page
questions.answer                    page
questions.ask
questions.ask_briefly               mcp
questions.list                      chat page
service.install_service
service.restart_service
service.service_file
service.service_logs                peer
service.service_status
service.start_service
service.stop_service
service.uninstall_service
setup.config
setup.doctor                        peer
setup.init
status.status                       peer mcp chat page
web.sign_in
web.token
"""
FACES = {face.name.lower(): face for face in Face if face is not Face.OWN}


def test_each_face_offers_exactly_these(wsl):
    declared = {
        each.name: [word for word, face in FACES.items() if each.is_offered_to(face)]
        for each in offered_to(wsl.rt, Face.OWN)
    }
    assert declared == {name: rest for name, *rest in map(str.split, OFFERS.strip().split("\n"))}


@pytest.mark.parametrize("face", FACES.values())
def test_a_face_cannot_run_what_is_not_offered_to_it(wsl, face):
    with pytest.raises(RelayError, match="cannot"):
        call(find(wsl.rt, "web.token"), Context(wsl.rt, face=face), {})


def test_a_command_takes_on_only_if_an_operation_says_so(wsl):
    assert {"board", "history", "status"} <= set(ROOT.remote_commands().split(", "))
    assert "--on works only with: " in wsl.fails("--on", "macbook", "recv", code=2)
