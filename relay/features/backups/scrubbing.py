"""Taking relay's secrets out of the stored data, for a backup that is to hold none."""

from contextlib import suppress

import apsw

from relay.features.backups.model import is_token, stored_in
from relay.settings.model import Settings

MARK = "<secret>"
# A shorter one may be an ordinary word, and replacing that everywhere would spoil the data.
_SHORTEST = 16
# Version 0.1.0 stored this with each agent.
_CLAUDE_TOKENS = "SELECT record ->> '$.seat.contact.CLAUDE_CODE_MESSAGING_TOKEN' FROM agents"
_TEXT_COLUMNS = """
    SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%' AND c.type = 'TEXT'"""


def known_secrets(settings: Settings, database: apsw.Connection) -> list[str]:
    """Return those of the settings, the generated tokens and Claude Code's, longest first."""
    generated = filter(is_token, stored_in(settings.paths))
    found = {*settings.secrets, *(file.read_text(errors="replace").strip() for file in generated)}
    with suppress(apsw.SQLError):
        found |= {token for (token,) in database.execute(_CLAUDE_TOKENS) if token}
    return sorted((each for each in found if len(each) >= _SHORTEST), key=len, reverse=True)


def scrub_database(copy: apsw.Connection, secrets: list[str]) -> None:
    # Triggers keep notifications and the ledger's entries from being edited.
    copy.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
    for table, column in copy.execute(_TEXT_COLUMNS).fetchall():
        copy.executemany(
            f'UPDATE OR REPLACE "{table}" SET "{column}" = replace("{column}", ?1, ?2)'
            f' WHERE instr("{column}", ?1)',
            [(secret, MARK) for secret in secrets],
        )


def scrub(content: bytes, secrets: list[str]) -> bytes:
    for secret in secrets:
        content = content.replace(secret.encode(errors="replace"), MARK.encode())
    return content
