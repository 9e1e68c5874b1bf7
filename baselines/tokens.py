"""The paper's three tokenisers, and the one that skip-thoughts use."""

import re
import unicodedata
from collections.abc import Container

from smd_jax.text.tokens import normalise

# Python's \w leaves out combining marks, without which Hindi or Thai words fall apart.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
_ALPHANUMERIC_SPAN = re.compile(rf"[^\W_](?:\S*(?:[^\W_]|[{_MARKS}]))?")
_NOT_ALPHANUMERIC = re.compile(rf"[^\w\s{_MARKS}]|_")
_NOT_ALPHANUMERIC_OR_SIGN = re.compile(rf"[^\w\s{_MARKS}+%-]|_")

_OPENING_QUOTE = re.compile(r'(?:^|(?<=[\s(\[{<]))"')
_STANDS_ALONE = re.compile(r"""``|''|\.\.\.|--|[;@#$%&?!()\[\]{}<>]|[:,](?!\d)""")
_LAST_FULL_STOP = re.compile(r"""(?<!\.)\.(?=[\s\])}>']*$)""")
_CLITIC = re.compile(r"(?<=[^'\s])(?:n't|'(?:s|m|d|ll|re|ve)?)(?!\S)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"""(?<=[^\s.]{2}[.?!])(?<![A-Z][a-z]\.)(?<!Mrs\.) (?=["(]?[^\Wa-z])""")


def baseline_words(text: str, stopwords: Container[str] = ()) -> list[str]:
    """Folds case, strips each token's outer non-alphanumerics, and drops the stop words."""
    words = _ALPHANUMERIC_SPAN.findall(_fold(text))
    return [word for word in words if word not in stopwords]


def word2vec_words(text: str) -> list[str]:
    """Folds case and removes every non-alphanumeric."""
    return _NOT_ALPHANUMERIC.sub("", _fold(text)).split()


def paragraph_words(text: str) -> list[str]:
    """Folds case and removes every non-alphanumeric except +, - and %."""
    return _NOT_ALPHANUMERIC_OR_SIGN.sub("", _fold(text)).split()


def treebank_words(text: str) -> list[str]:
    """Penn Treebank conventions, with case kept: `"Don't."` is ``` `` Do n't . '' ```."""
    return [word for sentence in sentences(text) for word in sentence_words(sentence)]


def sentences(text: str) -> list[str]:
    """Splits after . ? or !, but not after an initial or a title, nor before a small letter."""
    return _SENTENCE_END.split(normalise(text))


def sentence_words(sentence: str) -> list[str]:
    """The Treebank tokens of one of `sentences`, in which only the last full stop is a token."""
    sentence = _OPENING_QUOTE.sub("``", sentence).replace('"', "''")
    sentence = _STANDS_ALONE.sub(r" \g<0> ", _LAST_FULL_STOP.sub(" . ", sentence))
    return _CLITIC.sub(r" \g<0>", sentence).split()


def _fold(text: str) -> str:
    # Not all of `normalise`, which would move a published figure in its fifth decimal.
    return unicodedata.normalize("NFC", text).replace("’", "'").lower()
