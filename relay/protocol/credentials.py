"""Well-known kinds of credential, by shapes that ordinary text does not have.

A shape is an issuer's prefix, or a place where only a credential goes. Nothing is masked just for
looking random, since hashes and ids do too. Each pattern takes time in proportion to the text.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from relay.protocol.masking import Span

MARK = "⟨masked⟩"

# The start of a word, also after a `\n` that is written out, as in JSON.
_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
_PREFIXED = (
    r"(?:AKIA|ASIA)[A-Z2-7]{16}\b",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w-]{40,}|GOCSPX-[\w-]{28}",  # Google
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{60,}",  # GitHub
    r"gl(?:pat|ptt|rt|dt)-[\w-]{20,}",  # GitLab
    r"sk-ant-[a-z]{3,5}\d\d-[\w-]{20,}",  # Anthropic
    r"sk-(?:proj|svcacct|admin)-[\w-]{40,}|sk-(?:or-v1-)?[A-Za-z0-9]{32,}",  # OpenAI and its like
    r"xox[abeprs]-\d[A-Za-z0-9-]{15,}|xapp-\d-[A-Za-z0-9-]{20,}",  # Slack
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
    r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{50,}|dckr_pat_[\w-]{27,}|hf_[A-Za-z0-9]{34,}",  # registries
    r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
    r"do[opr]_v1_[0-9a-f]{64}",  # DigitalOcean
    r"tskey-[a-z]{3,8}-[A-Za-z0-9]{8,20}-[A-Za-z0-9]{20,}",  # Tailscale
    r"hv[bs]\.[\w-]{60,}",  # Vault
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",  # age
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",  # JSON Web Tokens
)
# Markdown's marks around a name, which the chat does not show.
_MARKS = "[*`]{0,2}"
_IS = rf"""{_MARKS}\\?["']?[ ]?[=:]{_MARKS}[ ]?\\?["']?"""
_HAS_DIGIT = r"(?=[A-Za-z_.!@#$%^*+-]{0,40}\d)"
_OPTIONS = r"[^\n;&|]{0,300}?"
# A word that stands alone, as after `--password `, may be what a command acts on.
_PASSWORD = (
    rf"(?:(?:PASSWORD|PASSWD){_MARKS}=|--password=|\bmysql\w{{0,9}}\b{_OPTIONS} -p"
    rf"|\bcurl\b{_OPTIONS} (?:-u|--user) [\"']?[\w.@-]{{1,64}}:)"
)
_QUOTED_START = r"""(?=[^\s'"\d]{0,40}\d)\w"""
# The first group of each is the credential.
_SHAPES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_START}({'|'.join(_PREFIXED)})",
        r"://[\w.%+@-]{0,100}:([^\s/?#@'\"`<>\\]{1,200}(?:@[\w.%+!-]{1,100}(?=@))?)"
        r"@(?!sha\d+:)[\w\[${]",  # A URL's password, and not an image's tag before its digest.
        r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/([A-Za-z0-9]{20,})",
        r"discord(?:app)?\.com/api/webhooks/\d{1,25}/([\w-]{60,})",
        rf"(?i:secret_?access_?key|aws_secret_key){_IS}([A-Za-z0-9/+]{{40}})(?![\w/+])",
        rf"(?i:aws_session_token|SessionToken){_IS}([A-Za-z0-9/+]{{100,}}=*)",
        r"AccountKey=([A-Za-z0-9/+]{86}==)",  # Azure
        rf"(?i:authorization{_IS}(?:bearer|token)) ({_HAS_DIGIT}[\w.+/-]{{16,}}=*)",
        rf"(?i:authorization{_IS}basic) ((?![a-z]+\b)[A-Za-z0-9+/]{{8,}}=*)",
        # A variable such as TOKEN may also name a thing, so its value must look generated.
        rf"(?:SECRET|TOKEN|(?:API|SECRET)_?KEY){_MARKS}=[\"']?"
        rf"({_HAS_DIGIT}[A-Za-z0-9]{{20,}}[\w+/=-]*)",
        rf"{_PASSWORD}'({_QUOTED_START}[^\s']{{5,200}})'",
        rf'{_PASSWORD}"({_QUOTED_START}[^\s"`\\]{{5,200}})"',
        rf"{_PASSWORD}[\"']?({_HAS_DIGIT}\w[^\s'\"`;&|<>()\[\\/]{{5,}})",
    )
]
# What documentation and scripts put where a credential goes.
_PLACEHOLDER = re.compile(
    r"(?i:(?:my|your)?_?(?:pass(?:word|wd)?|pwd?|secret|token))|[A-Z_]+|[*x.…]+|%s|%\(\w+\)s"
    r"|\$\w+|\$?\{.*\}|\$\(.*|\[.*\]|⟨.*"
)
_NO_SYNTAX = re.compile(r"""[^$;&|(){}<>`'"\\]+""")
# What a shell surely reads as it looks: plain words, quotes within one line, and separators.
_TOKEN = re.compile(r"""[^\n;&|'"\\`$#<(]+|'[^'\n]*'|"[^"\\`$\n]*"|([\n;&|])""")
# The starts of commands after which a quoted password is data. To `ssh` or `sh -c` it is code.
_TAKES_DATA = re.compile(
    r" *(?:export +)?(?:\w+=\S* +)*"
    r"(?:\w+=|(?:psql|pg_dump|pg_restore|redis-cli|mongosh|curl|wget) .*|mysql\w* .*--password=)"
)
_LONGEST_COMMAND = 500

_ARMOUR = re.compile(r"-----(BEGIN|END) ([A-Z0-9 ]{1,40})-----")
_BASE64 = re.compile(r"\\[nrt]|([A-Za-z0-9+/]{3,}={0,2})")
_NOTHING_MORE = re.compile(r"""(?:\\[nr]|[\s\d"',+-]){0,200}""")
_SHORTEST_KEY_LINE = 32


def credential_spans(text: str, *, to_approve: bool = False) -> list[Span]:
    """Return where credentials stand.

    In a text `to_approve`, shell syntax always shows. So does the rest of a password behind it,
    which could be a command, unless it stands where a shell cannot run it.
    """
    places = list(_key_lines(text))
    inert = set(_inert_positions(text)) if to_approve else set()
    for shape in _SHAPES:
        for found in shape.finditer(text):
            if _PLACEHOLDER.fullmatch(found[1]):
                continue
            start, end = found.span(1)
            if to_approve:
                runs = (run.span() for run in _NO_SYNTAX.finditer(text, start, end))
                places += [run for run in runs if run[0] == start or run[0] in inert]
            else:
                places.append((start, end))
    return [Span(start, end, MARK) for start, end in dict.fromkeys(places)]


def _inert_positions(text: str) -> Iterator[int]:
    """Yield the positions in single-quoted data, up to the first syntax that is not plain."""
    position, command = 0, ""
    while (token := _TOKEN.match(text, position)) and len(command) < _LONGEST_COMMAND:
        position, first = token.end(), token[0][0]
        if first == "'" and _TAKES_DATA.fullmatch(command):
            yield from range(*token.span())
        command = "" if token[1] else command + ("''" if first in "'\"" else token[0])


def _key_lines(text: str) -> Iterator[tuple[int, int]]:
    """Yield the lines of private keys, of which a cut may have left only the start or the end.

    Anyone can put a key's first and last line around a command, so only Base64 that looks random
    counts, and a padded last line.
    """
    for before, after in pairwise([None, *_ARMOUR.finditer(text), None]):
        if not (_is_keys(before, "BEGIN") or _is_keys(after, "END")):
            continue
        start, end = before.end() if before else 0, after.start() if after else len(text)
        follows_key = False
        for run in _BASE64.finditer(text, start, end):
            if run[1] is None or run[1].isdigit():  # A line's break or its number.
                continue
            is_long = len(run[0]) >= _SHORTEST_KEY_LINE
            is_padding = run[0].endswith("=") and bool(
                _NOTHING_MORE.fullmatch(text, run.end(), end)
            )
            if (_is_random(run[0]) and (is_long or follows_key)) or (is_padding and follows_key):
                yield run.span()
                follows_key = is_long
            else:
                follows_key = False


def _is_keys(armour: re.Match[str] | None, side: str) -> bool:
    return armour is not None and armour[1] == side and "PRIVATE KEY" in armour[2]


def _is_random(run: str) -> bool:
    """Whether it looks generated, unlike a word, a name in CamelCase or a path."""
    capitals = sum(map(str.isupper, run))
    return (
        capitals >= len(run) / 8
        and not run.isupper()
        and run.count("/") <= len(run) / 6
        and re.search("[A-Z][A-Z0-9+]", run) is not None
    )
