"""Stop lists: Onix, which the paper uses, scikit-learn's, none, or a user's file."""

import dataclasses
import logging
import re
from pathlib import Path
from typing import Self

from baselines.corpus.lines import open_text, read_lines
from baselines.tokens import baseline_words
from smd_jax.base import InputError, StrPath, option
from smd_jax.data.named import ONIX
from smd_jax.storage import downloads, folders

_log = logging.getLogger(__name__)
_COMMENT = re.compile(r"(^|\s)[#|](\s|#|$).*|^(#\w+ |//).*")


@dataclasses.dataclass(frozen=True)
class StopList:
    KIND = "stop list"

    name: str
    words: frozenset[str]

    def save(self, path: StrPath) -> None:
        with folders.write_folder(path, self.KIND, 1, {"name": self.name}) as draft:
            folders.write_json(draft / "words.json", sorted(self.words))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        with folders.loading(path, cls.KIND, 1) as manifest:
            return cls(manifest["name"], frozenset(folders.read_json(Path(path) / "words.json")))


def load_stopwords(source: StrPath | None) -> StopList:
    """None is Onix if it can be had, and scikit-learn's list otherwise."""
    if source is None:
        try:
            return load_stopwords("onix")
        except InputError as error:
            _log.warning("scikit-learn's stop list stands in for Onix. %s", error)
            return StopList("stand-in sklearn stop list", load_stopwords("sklearn").words)
    if source == "onix":
        file = downloads.fetch(ONIX, advice=f"{option('stopwords', 'sklearn')} needs no download.")
        return StopList("Onix stop list", _read(file))
    if source == "sklearn":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return StopList("sklearn stop list", ENGLISH_STOP_WORDS)
    if source == "none":
        return StopList("no stop list", frozenset())
    path = Path(source).expanduser()
    if (path / folders.MANIFEST).is_file():
        return StopList.load(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file. The named stop lists are onix, sklearn and none.")
    return StopList(f"stop list {path.name}", _read(path))


def _read(path: Path) -> frozenset[str]:
    """Words apart by spaces, commas, semicolons or bars, spelt as the tokeniser spells them."""
    with open_text(path) as (text, _):
        lines = [_COMMENT.sub("", line) for line in read_lines(text, path)]
    content = "\n".join(lines)
    if re.match(r"\s*<(!doctype|html)", content, re.IGNORECASE):
        raise InputError(f"{path} is a web page, not a stop list. Download it again.")
    words = frozenset(baseline_words(re.sub("[,;|]", " ", content)))
    if not words:
        raise InputError(
            f"{path} holds no words. For no stop list, give {option('stopwords', 'none')}."
        )
    return words
