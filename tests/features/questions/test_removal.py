from relay.features.questions import store
from relay.features.questions.model import Question, QuestionRecord
from relay.sandbox.machine import eventually
from tests.features.questions.asking import open_ids


def test_a_removed_devices_question_goes_and_a_renamed_ones_stays(macbook, telegram):
    ids, now = {"wsl": "a" * 16, "macmini": "b" * 16}, macbook.rt.now()
    for origin, each in ids.items():
        question = Question(id=each, asker=origin, text="Deploy?", asked_at=now, deadline=now + 600)
        store.add(macbook.rt, QuestionRecord(question, origin=origin))
    assert open_ids(macbook) == [*ids.values()]

    macbook.ok("device", "remove", "macmini")
    assert open_ids(macbook) == [ids["wsl"]]

    macbook.set(TELEGRAM_BOT_TOKEN_TOWER=telegram.bots["wsl"].token)
    macbook.configure('[devices.tower]\nemoji = "🪟"\naliases = ["wsl"]')
    macbook.start()
    eventually(lambda: store.find(macbook.rt, ids["wsl"]).origin == "tower")
    assert open_ids(macbook) == [ids["wsl"]]
