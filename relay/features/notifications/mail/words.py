"""The built-in classifier: a mail belongs to a topic if it uses enough of the topic's words.

English is compared by stems. Korean glues particles to its words and Chinese has no spaces, so
there a topic's words are looked for anywhere in the text. It does not translate.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from relay.features.notifications.mail.model import Classification, Mail
from relay.features.notifications.model import Topic
from relay.features.notifications.search import fold

ENOUGH = 2.0
IN_SUBJECT = 2.0
# A topic that has no more words than this needs only one of them, anywhere.
FEW_WORDS = 2
# A topic that scores under this share of the best one is taken for a passing mention.
SHARE_OF_BEST = 0.4

_HANGUL = re.compile(r"[가-힣]+")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
_SPACED = re.compile(r"[^\W_가-힣\u3040-\u30ff\u3400-\u9fff]{2,}")
_PARTICLE = re.compile(r"(?<=..)(에서|으로|이나|하는|에는|[은는이가을를의에와과로나도들])$")
_CONNECTIVE = re.compile(r"以及|或者|关于|有关|相关|通知|提醒|邮件|[的和与及或等]")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """
        a about alert all an and any are as at be by co com email etc for from in info is it mail
        me message my net new news no not notice notification of on or org other our related such
        that the their this to update us we when with you your
        관련 관한 대한 메일 이메일 알림 안내 소식 모든 기타 또는 그리고 같은 위한 내용 정보 통지
        """,
    )
)


def classify(mail: Mail, topics: Sequence[Topic]) -> Classification:
    """Return the topics that fit, best first."""
    subject = _Text(mail.subject or "")
    rest = _Text(f"{mail.sender}\n{mail.preview or ''}")
    terms = {topic.name: _terms(f"{topic.name}\n{topic.description}") for topic in topics}
    users = Counter(term for words in terms.values() for term in words)
    scores, found = {}, {}
    for name, words in terms.items():
        in_text = ENOUGH if len(words) <= FEW_WORDS else 1.0
        hits = {term: in_text for term in words if term in rest}
        hits |= {term: IN_SUBJECT for term in words if term in subject}
        # A word that several topics use says less about each.
        scores[name] = sum(weight / users[term] ** 0.5 for term, weight in hits.items())
        found[name] = sorted(words[term] for term in hits)
    needed = max(ENOUGH, SHARE_OF_BEST * max(scores.values(), default=0))
    matched = sorted((name for name in scores if scores[name] >= needed), key=lambda n: -scores[n])
    reasons = "; ".join(f"{name}: {', '.join(found[name][:8])}" for name in matched)
    return Classification(matched, reasons or "too few words of any topic")


class _Text:
    """Answers whether a text has a term."""

    def __init__(self, text: str) -> None:
        self._text = fold(re.sub(r"https?://\S+", " ", text))
        self._stems = {_stem(word) for word in _SPACED.findall(self._text)}

    def __contains__(self, term: str) -> bool:
        return term in (self._stems if _SPACED.fullmatch(term) else self._text)


def _terms(description: str) -> dict[str, str]:
    """Map what to look for to how the description spells it."""
    text = fold(description)
    terms = {
        _stem(word): word
        for word in _SPACED.findall(text)
        if _FILLER.isdisjoint((word, word.removesuffix("s"))) and not word.isdigit()
    }
    korean = (_PARTICLE.sub("", word) for word in _HANGUL.findall(text))
    chinese = (part for run in _UNSPACED.findall(text) for part in _CONNECTIVE.split(run))
    for word in (*korean, *chinese):
        terms |= {piece: piece for piece in _pieces(word) if piece not in _FILLER}
    return terms


def _pieces(word: str) -> Iterator[str]:
    """Cut a compound into its likely words, which mostly have two characters."""
    if len(word) in (2, 3):
        yield word
    elif len(word) % 2 == 0:
        yield from (word[at : at + 2] for at in range(0, len(word), 2))
    else:
        yield from (word[at : at + 2] for at in range(len(word) - 1))


def _stem(word: str) -> str:
    """Take off the commonest English endings, so that `shipped` meets `shipping`."""
    stem = re.sub(r"(?<=...)(ies|ied|y|ings?|ed|es|e|(?<!s)s)$", "", word)
    return re.sub(r"(?<=..)(.)\1$", r"\1", stem)
