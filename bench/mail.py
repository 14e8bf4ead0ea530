"""How well mail is sorted: `python -m bench.mail [URL [MODEL]]`.

With no arguments it scores the word matcher. With the URL of an OpenAI-compatible server it scores
that model. The mails were written and labelled by a language model, and only `tuning` may be used
to change a classifier.
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench.harness import table
from relay.app import FEATURES
from relay.features.notifications.mail.ingest import classify
from relay.features.notifications.mail.model import Classification, Mail
from relay.features.notifications.model import Topic
from relay.runtime import Runtime

MAILS = Path(__file__).parent.parent / "tests/features/notifications/mails"


def score(half: str, decide: Callable[[Mail, list[Topic]], Classification]) -> Counter[str]:
    """Count the pairs of mail and topic that were `right`, `wrong` and `missed`."""
    described = json.loads((MAILS / "topics.json").read_bytes())
    topics = [Topic(name=name, description=text) for name, text in described.items()]
    counts: Counter[str] = Counter()
    for fields in map(json.loads, (MAILS / f"{half}.jsonl").read_bytes().splitlines()):
        verdict = decide(Mail.model_validate(fields | {"uid": "1"}), topics)
        got, wanted = set(verdict.matched), set(fields["topics"])
        counts.update(right=len(got & wanted), wrong=len(got - wanted), missed=len(wanted - got))
        counts.update(mails=1, by_model=verdict.reasoning.startswith("Model"))
    return counts


def main(*server: str) -> None:
    """`server` is a model's URL, and perhaps its name."""
    chosen = zip(("RELAY_CLASSIFIER__URL", "RELAY_CLASSIFIER__MODEL"), server, strict=False)
    with tempfile.TemporaryDirectory() as home:
        settings = Runtime(FEATURES, {"HOME": home, "RELAY_HOME": home, **dict(chosen)}).settings
    rows = []
    for half in ("tuning", "held-out"):
        counts = score(half, lambda mail, topics: classify(mail, topics, settings))
        right = counts["right"]
        precision, recall = (f"{right} of {right + counts[key]}" for key in ("wrong", "missed"))
        rows.append((half, precision, recall, f"{counts['by_model']} of {counts['mails']}"))
    table(("Mails", "Precision", "Recall", "Decided by the model"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
