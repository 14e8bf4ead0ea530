import subprocess
import sys

SCRIPT = """
import pydantic
from relay.telegram.aiogram_import import import_aiogram

before = pydantic.BaseModel.model_rebuild, dict(pydantic.BaseModel.model_config)
import_aiogram()
assert before == (pydantic.BaseModel.model_rebuild, pydantic.BaseModel.model_config)

from aiogram import methods, types

assert types.Message.__pydantic_complete__ and not types.Update.__pydantic_complete__
sender = {"id": 1, "is_bot": False, "first_name": "a"}
tap = {"id": "7", "from": sender, "chat_instance": "c", "data": "yes"}
assert types.Update(update_id=1, callback_query=tap).callback_query.from_user.id == 1
emoji = types.ReactionTypeEmoji(emoji="x")
reaction = methods.SetMessageReaction(chat_id=1, message_id=2, reaction=[emoji])
assert reaction.model_dump()["reaction"] == [{"type": "emoji", "emoji": "x"}]
"""


def test_aiograms_models_are_built_only_when_used_and_pydantic_is_left_as_it_was():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
