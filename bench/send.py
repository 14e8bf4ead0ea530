"""One message from a shell: relay beside a bash script, telegram-send and apprise."""

import ssl
import sys
from functools import partial
from pathlib import Path

import trustme

from bench.harness import QUICK, RELAY, both_versions, fleet, medians, ms, start, table, timed
from relay.sandbox.telegram import OWNER, Simulator

HERE = Path(__file__).parent
WORDS = ("macbook", "wsl", "알림")
SCRIPT = "the bash script"


def with_a_daemon(round_trip: float, rounds: int) -> dict[str, float]:
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    simulate = partial(Simulator, flood_limits=False, tls=tls if round_trip else None)
    with both_versions(simulate) as fleets, authority.cert_pem.tempfile() as ca_file:
        for telegram, (macbook, wsl, _) in fleets:
            for machine in (macbook, wsl) if round_trip else ():
                machine.set(RELAY_CA_FILE=ca_file)
            start(macbook, wsl)
            telegram.round_trip = round_trip
        now, then = (machines[0] for _, machines in fleets)
        rivals = {
            SCRIPT: lambda n: timed(now, "bash", HERE / "script.sh", *WORDS, f"a {n}"),
            "relay": lambda n: timed(now, RELAY, "send", *WORDS, f"b {n}"),
            "the release": lambda n: timed(then, *then.program, "send", *WORDS, f"c {n}"),
        }
        found = medians(rivals, rounds)
        lines = sum(len(telegram.lines("wsl")) for telegram, _ in fleets)
        assert lines == len(rivals) * (rounds + 1)
        return found


def with_no_daemon(rounds: int) -> dict[str, float]:
    telegram = Simulator(flood_limits=False)
    with fleet(telegram) as (macbook, *_):
        token, config = telegram.bots["wsl"].token, macbook.home / "telegram-send.conf"
        config.write_text(f"[telegram]\ntoken = {token}\nchat_id = {OWNER}\n")

        def rival(name: str, *arguments: object) -> float:
            return timed(macbook, sys.executable, HERE / "rival.py", name, telegram.url, *arguments)

        rivals = {
            "relay": lambda n: timed(macbook, RELAY, "send", *WORDS, f"a {n}"),
            "telegram-send": lambda n: rival("telegram-send", "--config", config, f"b {n}"),
            "apprise": lambda n: rival("apprise", "-b", f"c {n}", f"tgram://{token}/{OWNER}"),
        }
        found = medians(rivals, rounds)
        assert len(telegram.lines("wsl")) == len(rivals) * (rounds + 1)
        return found


def main() -> None:
    cases = {
        "with a daemon, on loopback": with_a_daemon(0, rounds=200),
        "with a daemon, at a 250 ms round trip over TLS": with_a_daemon(
            0.25, rounds=5 if QUICK else 15
        ),
        "with no daemon, on loopback": with_no_daemon(rounds=5 if QUICK else 15),
    }
    rows = [
        (case, ms(found["relay"]), rival, ms(seconds), f"{found['relay'] / seconds:.2f}")
        for case, found in cases.items()
        for rival, seconds in found.items()
        if rival != "relay"
    ]
    table(("`relay send`", "Time", "Against", "Its time", "Ratio"), rows)
