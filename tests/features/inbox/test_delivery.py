"""Envelopes for an agent on another device, between real daemons."""

import json
import random

import pytest

from relay.sandbox.machine import eventually
from relay.sync import outbox
from tests.features.inbox.samples import REVIEW, add_topic, drop, envelope, folder, names, process

SEND = ("inbox", "send", "main", "cody", "improvement_review", "-")


@pytest.fixture(autouse=True)
def _cody_lives_on_macmini(macbook, macmini):
    for machine in (macbook, macmini):
        machine.configure('[agents]\ncody = "macmini"')


def arrived(machine):
    return [json.loads(path.read_text()) for path in folder(machine).glob("[!.]*")]


def test_an_envelope_waits_for_both_daemons_and_lands_once(macbook, macmini, telegram):
    done = macbook.run(*SEND, stdin=json.dumps(REVIEW))
    assert "goes to macmini once the daemon runs" in done.stderr
    macbook.start()
    assert macbook.stop() == 0
    macmini.start()
    [document] = eventually(lambda: arrived(macmini))
    assert (document["message_id"], document["payload"]) == (done.stdout.strip(), REVIEW)

    # macbook has seen no acknowledgement, so its parcel still offers the envelope.
    eventually(lambda: macmini.rt.db.value("SELECT count(*) FROM received"))
    # A kill during the first post would make it wait minutes, so as not to litter.
    eventually(lambda: telegram.pinned("macmini"))
    macmini.kill()
    next(folder(macmini).glob("[!.]*")).unlink()
    macmini.start()
    macbook.start()
    eventually(lambda: not outbox.backlog(macbook.rt.db))
    assert arrived(macmini) == arrived(macbook) == []


def test_a_file_written_by_hand_is_passed_on_whole_even_near_the_limit(macbook, macmini):
    document = envelope(attachment=random.Random(1).randbytes(500_000).hex())
    drop(macbook, "review.json", document)
    macbook.launch()
    macmini.start()
    assert eventually(lambda: arrived(macmini)) == [document]
    eventually(lambda: names(macbook, "processed") == ["review.json"])


def test_devices_that_disagree_on_where_an_agent_lives_say_so(macbook, macmini, telegram):
    macmini.configure('[agents]\ncody = "macbook"')
    macbook.ok(*SEND, stdin=json.dumps(REVIEW))
    macbook.launch()
    macmini.start()
    eventually(lambda: any("Make [agents] the same" in text for text in telegram.lines("macbook")))
    macmini.stop()
    macmini.configure('[agents]\ncody = "macmini"')
    macmini.start()
    eventually(lambda: arrived(macmini))


def test_names_that_differ_only_in_case_are_one_agent(macmini):
    topic = add_topic(macmini, "true")
    topic.write_text(topic.read_text().replace("cody", "FINANCE"))
    for to in ("Finance", "finance"):
        macmini.ok("inbox", "send", "main", to, "note", "-", stdin="{}")
    assert [path.name for path in (macmini.paths.state / "agents").iterdir()] == ["Finance"]
    assert [each["outcome"] for each in process(macmini, agent="finance")] == ["processed"] * 2
    macmini.configure('[agents]\nFINANCE = "wsl"')
    sent = macmini.one("inbox", "send", "--json", "main", "finance", "note", "-", stdin="{}")
    assert sent["device"] == "wsl"
