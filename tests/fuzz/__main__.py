"""Fuzzes the parsers with atheris: `python -m tests.fuzz [--seconds N] [TARGET...]`.

An input that breaks one is saved in `found/`, where the ordinary tests replay it.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["relay", "cronsim"]):
    from tests.fuzz.targets import TARGETS

FOUND = Path(__file__).with_name("found")


def fuzz(name, seconds, scratch):
    (corpus := scratch / "corpus").mkdir()
    for number, seed in enumerate(TARGETS[name].seeds):
        (corpus / str(number)).write_bytes(seed)
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=2000", "-rss_limit_mb=1500"]
    output = [f"-artifact_prefix={FOUND}/{name}-", "-verbosity=0", "-print_final_stats=1"]
    atheris.Setup([name, str(corpus), *limits, *output], lambda data: TARGETS[name](data, scratch))
    atheris.Fuzz()


parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
parser.add_argument("--seconds", type=int, default=30, help="for each target")
parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
options, broken = parser.parse_args(), []
FOUND.mkdir(exist_ok=True)
for name in options.targets or TARGETS:
    print(f"== {name}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        if not (child := os.fork()):  # libFuzzer ends the process that it runs in.
            fuzz(name, options.seconds, Path(folder))
        broken += [name] * (os.waitpid(child, 0)[1] != 0)
sys.exit(f"Broken: {', '.join(broken)}" if broken else 0)
