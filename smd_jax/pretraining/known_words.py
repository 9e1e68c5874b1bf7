"""Makes the lexicon that `smd_jax.conflicts` reads, from open text, open names and WordNet."""

import collections
import gzip
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from smd_jax.base import InputError, StrPath
from smd_jax.conflicts import lexicon
from smd_jax.conflicts.spelling import is_within
from smd_jax.pretraining.lexicon import records
from smd_jax.pretraining.replacing import read_sets
from smd_jax.storage import folders
from smd_jax.storage.atomic import atomic_file
from smd_jax.text.vocabulary import LETTER, without_accents

# Product titles and Stack Overflow's are full of codes and typos, and PAWS repeats its texts.
_ENGLISH = (
    *("tatoeba", "wordnet-glosses", "wordnet-examples", "coco-captions", "clinc", "disfl-qa"),
    *("simple-questions", "dialogue"),
)
_NAMES = ("us-given-names", "us-surnames", "world-given-names", "world-surnames")
_SHORT_FORMS = ("address-abbreviations-en", "company-legal-forms", "organisation-words")
_EQUIVALENT, _EXCLUSIVE = ["abbreviations", "signs"], ["opposites", "units", "sizes", "members"]
_COMMON_COUNT = 20  # In lower case, among about 18 million words.
_FAR_COMMONER = 8  # Times.
_PEOPLE = "18"  # As WordNet numbers its topics.
_ENDINGS = {"noun": ("s",), "verb": ("s", "ed", "ing"), "adj": ("er", "est"), "adv": ()}
# The ways in which British and American spellings differ.
_SPELLINGS = [("our", "or"), ("re", "er"), ("is", "iz"), ("ys", "yz"), ("ae", "e"), ("oe", "e")]
_SPELLINGS += [("ll", "l"), ("ence", "ense"), ("gue", "g"), ("ph", "f")]
_WORD = re.compile(f"{LETTER}+")

Counts = collections.Counter[str]
Fact = tuple[int, tuple[str, ...]]


def write(text: Path, wordnet: Path, path: StrPath) -> None:
    """`text` has `wikipedia/`, `open-text/`, `open-names/` and `parallel/`."""
    translations = [list(_rows(file)) for file in sorted(text.glob("parallel/*.tsv.gz"))]
    english = [row[-1] for name in _ENGLISH for row in _rows(text / f"open-text/{name}.tsv.gz")]
    english += (row[0] for row in _rows(text / "wikipedia/articles.txt.gz"))
    english += dict.fromkeys(row[1] for rows in translations for row in rows)
    spelt = _counts(english)
    counts = Counts()
    for word, count in spelt.items():
        counts[word.lower()] += count

    facts = collections.defaultdict[int, int](int)
    for fact, words in itertools.chain(
        _of_english(spelt, counts),
        _of_wordnet(wordnet, counts),
        _of_lists(text / "open-names"),
        *(_of_language(rows, counts) for rows in translations),
    ):
        facts[lexicon.key(*words)] |= fact
    levels = {lexicon.key(word): round(math.log2(2 * count)) for word, count in counts.items()}
    keys = sorted(facts.keys() | levels.keys())
    values = [facts[key] | levels.get(key, 0) << lexicon.LEVEL_SHIFT for key in keys]
    arrays = {"keys": np.array(keys, np.uint32), "values": np.array(values, np.uint16)}
    with atomic_file(path) as draft:
        folders.write_arrays(draft, arrays)


def _of_english(spelt: Counts, counts: Counts) -> Iterator[Fact]:
    for word, count in counts.items():
        if spelt[word] >= max(_COMMON_COUNT, count / 4):
            yield lexicon.COMMON, (word,)
        elif spelt[word] < count / 4 and count > 1:
            yield lexicon.NAME, (word,)


def _of_language(rows: list[list[str]], english: Counts) -> Iterator[Fact]:
    """A row has a source, an English text and its translation. Some sources are dictionaries."""
    counts = _counts(row[2].lower() for row in rows)
    listed = _counts(row[2].lower() for row in rows if row[0].startswith("words-"))
    copied = _counts(row[1].lower() for row in rows)  # Such as names, which say nothing.
    scale = _FAR_COMMONER * counts.total() / english.total()
    for word, count in counts.items():
        yield lexicon.FOREIGN, (word,)
        if count - copied[word] > scale * english[word]:
            yield lexicon.ABROAD, (word,)
        plain = without_accents(word)
        is_word = listed[plain] or counts[plain] >= max(2, count / 20)  # And not just a slip.
        if plain != word and is_word:
            yield lexicon.OWN_ACCENTS, (word,)


def _of_wordnet(folder: Path, counts: Counts) -> Iterator[Fact]:
    for part, endings in _ENDINGS.items():
        senses = {fields[0]: fields for fields in records(folder / f"data.{part}")}
        for irregular, lemma, *_ in records(folder / f"{part}.exc"):
            yield from ((lexicon.WORD, (irregular,)), (lexicon.ALIKE, (irregular, lemma)))
        for lemma, _, count, *rest in records(folder / f"index.{part}"):
            if part == "noun" and senses[rest[-int(count)]][1] == _PEOPLE:  # Its first sense.
                yield from ((lexicon.PARTY, (x,)) for x in _forms(lemma, endings) if counts[x])
        for fields in senses.values():
            for word in _WORD.findall(" ".join(_lemmas(fields))):
                if word.islower():
                    yield from ((lexicon.WORD, (x,)) for x in _forms(word, endings))
                else:
                    yield lexicon.NAME, (word.lower(),)
            for fact, (a, b) in _related(fields, senses):
                if a != b and (a + b).isalpha() and (a + b).islower():
                    forms = zip(_forms(a, endings), _forms(b, endings), strict=True)
                    least = 3 * (fact == lexicon.ALIKE)
                    yield from ((fact, x) for x in forms if min(counts[y] for y in x) >= least)


def _related(fields: list[str], senses: dict[str, list[str]]) -> Iterator[Fact]:
    """The pairs of words that one of WordNet's senses gives."""
    lemmas = _lemmas(fields)
    for a, b in itertools.permutations(lemmas, 2):
        respelt = any(a.replace(*change) == b for change in _SPELLINGS)
        yield lexicon.SAME if respelt else lexicon.ALIKE, (a, b)
    end = 5 + 2 * len(lemmas)
    for at in range(end, end + 4 * int(fields[end - 1]), 4):
        pointer, sense, _, places = fields[at : at + 4]
        if pointer == "!":
            ours, theirs = divmod(int(places, 16), 256)
            yield lexicon.OPPOSITE, (lemmas[ours - 1], _lemmas(senses[sense])[theirs - 1])
        elif pointer == "@" and fields[1] == _PEOPLE:
            yield from (
                (lexicon.ALIKE, x) for x in itertools.product(lemmas, _lemmas(senses[sense]))
            )


def _of_lists(folder: Path) -> Iterator[Fact]:
    for name in _NAMES:
        names = " ".join(row[1] for row in _rows(folder / f"{name}.tsv.gz"))
        facts = lexicon.NAME | lexicon.GIVEN * ("given" in name)
        yield from ((facts, (word,)) for word in _WORD.findall(names.lower()))
    for _, rows in itertools.groupby(_rows(folder / "nicknames.tsv.gz"), key=lambda row: row[0]):
        formal, *nicknames = (row[1] for row in rows)
        yield from ((lexicon.GIVEN, (formal, nickname)) for nickname in nicknames)
    for name in _SHORT_FORMS:
        groups = collections.defaultdict(set)
        for group, form in _rows(folder / f"{name}.tsv.gz"):
            if (word := form.lower().rstrip(".")).isalpha() and word.isascii():
                groups[group].add(word)
        # A group may be a whole trade, so only its plain abbreviations count.
        for short, full in (
            x for words in groups.values() for x in itertools.permutations(words, 2)
        ):
            if len(short) + 2 <= len(full) and len(short) <= 5 and is_within(short, full):
                yield lexicon.SAME, (short, full)
    for fact, lists in {lexicon.SAME: _EQUIVALENT, lexicon.OPPOSITE: _EXCLUSIVE}.items():
        for members in itertools.chain(*map(read_sets, lists)):
            words = {member.replace(".", "") for member in members if " " not in member}
            yield from ((fact, pair) for pair in itertools.combinations(words, 2))


def _lemmas(fields: list[str]) -> list[str]:
    return [word.partition("(")[0] for word in fields[4 : 4 + 2 * int(fields[3], 16) : 2]]


def _forms(word: str, endings: Iterable[str]) -> list[str]:
    """The word, and its regular inflections."""
    if word.endswith("man") and endings == ("s",):
        return [word, word[:-2] + "en"]
    stem = re.sub("(?<=[^aeiou])y$", "ie", word)
    made = {"s": re.sub("(?<=[sxz])$|(?<=[cs]h)$", "e", stem), "ing": re.sub("(?<!e)e$", "", word)}
    return [word, *(made.get(ending, stem.removesuffix("e")) + ending for ending in endings)]


def _counts(texts: Iterable[str]) -> Counts:
    return collections.Counter(_WORD.findall(unicodedata.normalize("NFKC", "\n".join(texts))))


def _rows(file: Path) -> Iterator[list[str]]:
    if not file.is_file():
        raise InputError(f"{file} is missing.")
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        yield from (line.rstrip("\n").split("\t") for line in lines)
