"""A backlog that built up during an outage, crossing by the mailbox with flood limits on."""

import time

from bench.harness import fleet, send_many, start, table
from relay.sandbox.telegram import Simulator

COUNT = 1000
TEXT = "nightly build finished, with 412 tests passed and none failed. 배포를 시작합니다:"


def main() -> None:
    telegram = Simulator()
    with fleet(telegram) as (macbook, wsl, _):
        start(macbook, wsl)
        with wsl.spawn("recv", "--follow", "--json") as reader:
            with telegram.offline():
                send_many(macbook, COUNT, TEXT)
            began, edits = time.perf_counter(), telegram.count("editMessageMedia", "macbook")
            for number in range(COUNT):
                assert f'{TEXT} {number}"'.encode() in reader.stdout.readline()
            seconds = time.perf_counter() - began
            reader.kill()
        edits = telegram.count("editMessageMedia", "macbook") - edits
    row = (f"{COUNT:,}", f"{seconds:.1f} s", edits, f"{COUNT / seconds:.0f}")
    table(("Messages", "Until all are taken", "Edits", "Times a chat's limit of 1 a second"), [row])
