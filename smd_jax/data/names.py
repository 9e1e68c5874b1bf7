"""The column names that people use, and what each one means."""

import re
import unicodedata
from collections.abc import Sequence

_NOUNS = ("sentence", "text", "question", "string", "sent", "phrase", "title", "s", "q", "t", "")
_SIDES = (("1", "2"), ("a", "b"), ("left", "right"), ("first", "second"), ("one", "two"))
_TEXT_PAIRS = (
    *((noun + left, noun + right) for noun in _NOUNS for left, right in _SIDES),
    *((left + noun, right + noun) for noun in _NOUNS for left, right in _SIDES),
    ("premise", "hypothesis"),
    ("question", "answer"),
    ("question", "sentence"),
    ("query", "document"),
    ("query", "passage"),
    ("source", "target"),
    ("anchor", "positive"),
    ("original", "paraphrase"),
    ("reference", "candidate"),
)

# Both in order of preference.
CLASS_NAMES = (
    *("isduplicate", "duplicate", "goldlabel", "label", "labels", "quality", "isparaphrase"),
    *("paraphrase", "ismatch", "match", "entailmentjudgment", "entailment", "class", "target"),
)
SCORE_NAMES = (
    *("goldscore", "score", "similarityscore", "similarity", "relatednessscore", "relatedness"),
    *("sim", "rating", "gold", "gs"),
)
_ID = re.compile(
    r"|(?:pair|row|test|q|u?u|gu)?id\d?|\did|idx|index|row|no|nr|(?:unnamed|indexlevel)\d+"
)


def name_key(name: str) -> str:
    """What all spellings of a name share: `Sentence 1`, `sentence_1` and `SENTENCE1`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def text_columns(header: Sequence[str]) -> tuple[int, int] | None:
    """The two columns whose names mark them as a pair of texts."""
    keys = [name_key(name) for name in header]
    for left, right in _TEXT_PAIRS:
        if left in keys and right in keys and not left.isdigit():
            return keys.index(left), keys.index(right)
    return None


def is_label_name(name: str) -> bool:
    return name_key(name) in CLASS_NAMES + SCORE_NAMES


def is_id_name(name: str) -> bool:
    return bool(_ID.fullmatch(name_key(name)) or re.search(r"[\W_][iI][dD]$", name))
