"""Pairs of names: one thing written in two ways, and different things whose names are alike."""

import collections
import itertools
import random
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from smd_jax.data.overlap import text_key
from smd_jax.pretraining.corpus import draw, read_rows
from smd_jax.pretraining.forming import Embed, Formed, Pool
from smd_jax.pretraining.lexicon import Lexicon
from smd_jax.pretraining.replacing import FUNCTION_WORDS, WORD, Edit, one_match, one_of, one_word
from smd_jax.pretraining.surface import Surface
from smd_jax.text.vocabulary import without_accents

# The kinds of pair. A variant is likely to name the same thing, but not safe to join unseen.
SAME_NAME, VARIANT, OTHER_NAME = "same name", "variant of a name", "other name"
FILES = (
    *("ror-organisations", "ror-acronyms", "journal-abbreviations", "place-aliases", "territories"),
    *("person-name-variants", "nicknames", "us-given-names", "us-surnames", "company-legal-forms"),
)
_DEV_SHARE, _MOST_IN_POOL = 1 / 25, 30_000
_PHRASE = re.compile(
    r"(?<=[a-z,] )[A-Z][\w'-]+(?: (?:of |of the |de |and |for )?[A-Z][\w'-]+){1,4}"
)
# The scripts that the model reads: Latin, Cyrillic, Arabic, Devanagari, and those of East Asia.
_READABLE = re.compile(
    "[ -\u024f\u0400-\u045f\u0600-\u06ff\u0900-\u097f\u1e00-\u9fff\uac00-\ud7a3]+"
)
_TITLES = ("Sir", "Dr.", "Saint", "Lord", "Lady", "Prince", "Professor", "General", "Bishop")
_ROMAN = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")

Groups = list[list[str]]


def read_names(folder: Path, excluded: Collection[str]) -> dict[str, dict[str, Groups]]:
    """The `train` and `dev` groups of each of `FILES`, less the names that are `excluded`.

    A group of organisations or journals goes whole if one of its names does.
    """
    splits: dict[str, dict[str, Groups]] = {"train": {}, "dev": {}}
    for name in FILES:
        rows = itertools.islice(read_rows(folder / "open-names" / f"{name}.tsv.gz", 2), 1, None)
        groups = collections.defaultdict[str, list[str]](list)
        for group, text in rows:
            if _READABLE.fullmatch(text) and WORD.search(text):
                groups[group or text].append(text)
        for split in splits.values():
            split[name] = []
        for texts in groups.values():
            kept = [x for x in texts if text_key(x) not in excluded]
            if kept and (kept == texts or name not in FILES[:4]):
                splits["dev" if draw(kept[0]) < _DEV_SHARE else "train"][name].append(kept)
    return splits


class NamePairs:
    """`prose` has texts whose capitalised phrases name things of many more kinds."""

    def __init__(
        self,
        groups: dict[str, Groups],
        prose: Sequence[str],
        lexicon: Lexicon,
        embed: Embed,
        rng: random.Random,
    ) -> None:
        self._groups, self._lexicon, self._rng = groups, lexicon, rng
        self._surface = Surface(lexicon, rng)
        self._aliases = {
            text: group for name in FILES[:5] if name != "ror-acronyms"
            for group in groups[name] for text in group
        }  # fmt: skip
        self._parts = collections.defaultdict[str, list[str]](list)
        for group in groups["person-name-variants"] + groups["nicknames"]:
            self._parts[group[0]] += group[1:]
        self._nicknames = {group[0]: group[1:] for group in groups["nicknames"] if group[1:]}
        self._given, self._surnames, self._places, self._countries = (
            [group[0] for group in groups[name]]
            for name in ("us-given-names", "us-surnames", "place-aliases", "territories")
        )
        self._words = [x for x, y in self._parts.items() if y and x.isascii()]
        self._rare = [x for x, count in lexicon.counts.items() if count < 6 < len(x)]
        self._nouns = [
            word
            for word in sorted(lexicon.counts, key=lambda x: -lexicon.counts[x])[100:5000]
            if lexicon.part_of_speech(word) == ("n", "")
        ]
        self._acronyms = {group[0]: group[-1] for group in groups["ror-acronyms"]}
        rng.seed("names")
        lists = {
            "organisations": [x for group in groups["ror-organisations"] for x in group[:2]],
            "journals": [group[0] for group in groups["journal-abbreviations"]],
            "places": self._places + self._countries,
            "phrases": _PHRASE.findall("\n".join(prose)),
            "rare words": self._rare,
        }
        lists = {kind: sorted(set(names)) for kind, names in lists.items() if len(set(names)) > 1}
        self._orders = {x: (y, sorted(y, key=lambda name: name[::-1])) for x, y in lists.items()}
        self._pools = {
            kind: Pool(rng.sample(names, min(len(names), _MOST_IN_POOL)), embed)
            for kind, names in lists.items()
            if kind in ("organisations", "phrases")
        }
        weights = {"organisations": 30, "journals": 8, "places": 10, "phrases": 28, "rare words": 7}
        self._weights = {kind: weights[kind] for kind in lists} | {"people": 17}

    def pairs(self, count: int) -> list[Formed]:
        """Each name comes with a variant, and that variant with a rival."""
        rng, found = self._rng, list[Formed]()
        for kind in rng.choices(list(self._weights), list(self._weights.values()), k=count // 2):
            name, rival = self._people() if kind == "people" else self._rivals(kind)
            vary: Edit = self.other_form if kind == "people" else self.variant
            if rng.random() < 0.3:
                name, rival = self.qualified(name, rival)
            aliases = self._aliases.get(name, ())
            if (safe := rng.random() < 0.2) or not (variant := vary(name)):
                safe, variant = True, self.safe(name)
            elif rng.random() < 0.3:
                variant = rng.choice([vary, self.variant, self.safe])(variant) or variant
            is_rival = rival not in aliases
            if not safe and rng.random() < 0.35:  # Neither is the plain name.
                again = rng.choice([vary, self.variant])
                name, rival = again(name) or name, again(rival) or rival
            found.append(Formed(variant, name, SAME_NAME if safe else VARIANT, safe or None))
            if is_rival:
                found.append(Formed(rng.choice([variant, variant, name]), rival, OTHER_NAME, False))
        return [x for x in found if x.same or text_key(x.left) != text_key(x.right)]

    def lists(self) -> dict[str, list[str]]:
        """The names of each kind, in order."""
        return {kind: orders[0] for kind, orders in self._orders.items()}

    def _rivals(self, kind: str) -> tuple[str, str]:
        """Neighbours in a sorted list, by their endings or by meaning, or one word swapped."""
        rng, draw = self._rng, self._rng.random()
        if kind in self._pools and draw < 0.4:
            name, rival = self._pools[kind].neighbours(rng)
        else:
            names = rng.choice(self._orders[kind])
            at = rng.randrange(len(names))
            name, rival = names[at], names[(at + rng.choice([1, 1, 2, 5, 40])) % len(names)]
        # One phrase within another often names the same thing.
        words = [set(WORD.findall(x.lower())) for x in (name, rival)]
        within = kind == "phrases" and (words[0] <= words[1] or words[1] <= words[0])
        return name, self.swapped(name) if within or draw > 0.8 else rival

    def swapped(self, name: str) -> str:
        rng, counts = self._rng, self._lexicon.counts
        words = sorted(WORD.findall(name), key=lambda x: counts.get(x.lower(), 0)) or [name]
        old = rng.choice([words[0], words[0], *words[:2]])
        new = rng.choice(rng.choice([self._surnames, self._places, self._rare, self._nouns]))
        if len(old) > 6 and rng.random() < 0.45:  # Drugs and places share their starts and ends.
            half = len(old) // 2
            start = new[: rng.randint(2, 4)] + old[rng.choice([0, 2, half, half]) :]
            new = rng.choice([start, start, old[:half] + new[-4:].lower()])
        return name.replace(old, new.title(), 1)

    def qualified(self, name: str, rival: str) -> tuple[str, str]:
        """Two names with the same addition, or one name with two."""
        rng, year = self._rng, self._rng.randint(1850, 2030)
        years = year, year + rng.choice([1, -1, 2, 10, 23])
        form, values = rng.choice([
            ("{1} {0}", years),
            ("{1} {0}", [f"{x}-{(x + 1) % 100:02}" for x in years]),
            ("{0} ({1})", years),
            ("{0} {1}", rng.sample(_ROMAN, 2)),
            ("{0} ({1})", [self._place(), self._place()]),
            ("{0}, {1}", [self._place(), self._place()]),
            ("{0} of {1}", [self._place(), self._place()]),
            ("{0} ({1} " + rng.choice(self._nouns) + ")", [self.person(), self.person()]),
            *[("{0} (" + rng.choice(self._nouns) + ")", ["", ""])] * 2,
            ("{1} {0}", years),
        ])  # fmt: skip
        if values[0] != values[1] and rng.random() < 0.6:
            return form.format(name, values[0]), form.format(name, values[1])
        return form.format(name, values[0]), form.format(rival, values[0])

    def safe(self, name: str) -> str:
        edits: dict[Edit, float] = {
            self._surface.kinds["punctuation"]: 2,
            self._surface.kinds["abbreviation"]: 3,
            self._surface.kinds["joined"]: 1,
            self._surface.kinds["typo"]: 1,
            lambda x: without_accents(x.lower()) if not x.isascii() else None: 3,
            lambda x: x.translate({228: "ae", 246: "oe", 252: "ue"}): 3,
            lambda x: f"The {x}": 0.3,
        }
        return one_of(edits, name, self._rng) or name

    def variant(self, name: str) -> str | None:
        rng, words = self._rng, name.split()

        def added(kind: Sequence[str], *forms: str) -> Edit:
            return lambda x: rng.choice(forms).format(x, rng.choice(kind).title())

        def shorter(_: str) -> str | None:
            """One of the commoner words goes."""
            common = sorted(words, key=lambda x: -self._lexicon.counts.get(x.lower(), 0))
            common = [x for x in common if x.lower() not in FUNCTION_WORDS and x.isalpha()]
            old = rng.choice(common[:2]) if len(common) > 2 else None
            return " ".join(x for x in words if x != old)

        def reworded(word: str) -> str | None:
            if self._lexicon.counts.get(word, 0) < 200 or word in FUNCTION_WORDS:
                return None
            return self._lexicon.related(word, rng.choice(["synonym", "synonym", "broader"]), rng)

        acronym = self._acronyms.get(name)
        edits: dict[Edit, float] = {
            lambda x: rng.choice(self._aliases.get(x, [x])): 14,
            lambda x: acronym and rng.choice([f"{x} ({acronym})", f"{acronym} - {x}"]): 2,
            lambda x: re.sub(r" \(.*\)$|, [^,]*$", "", x): 5,
            lambda x: re.sub(r" \((.*)\)$", rng.choice([r", \1", r" of \1", r" in \1"]), x): 2,
            lambda x: re.sub(r"^(.+) \((.*)\)$", r"\2 \1", x): 1,
            lambda x: re.sub(r"^(.+?) (?:of|for|de) (?:the )?(.+)$", r"\2 \1", x): 2,
            lambda x: re.sub(r"^(\d[\d-]+) (.+)$", rng.choice([r"\2 \1", r"\2 (\1)"]), x): 3,
            added(self._places + self._countries * 20, "{} ({})", "{}, {}", "{} ({})"): 1.2,
            added(self._nouns, "{} ({})", "{} {}", "{} {}", "{1} of {0}"): 2,
            added(self._surnames, "{1} {0}"): 0.5,
            lambda x: one_match(r" (?=\w)", x, rng, lambda _: f" {self._addition()} "): 1,
            lambda x: one_match(r"(?<= \().*(?=\)$)", x, rng, self._requalified): 5,
            lambda x: f"{x} {rng.choice(rng.choice(self._groups['company-legal-forms']))}": 0.4,
            shorter: 1.5,
            lambda x: one_word(x, rng, reworded): 1.5,
            lambda x: one_word(x, rng, self.respelt): 1.2,
            lambda x: one_word(x, rng, lambda y: y[:-1] if y[-1] == "s" else f"{y}s"): 0.5,
        }
        return one_of(edits, name, rng)

    def _addition(self) -> str:
        return self._early(self._rng.choice([self._given, self._surnames, self._nouns])).title()

    def _requalified(self, found: re.Match[str]) -> str:
        """What stands in brackets says more, or less."""
        old, place = found[0], self._place()
        return self._rng.choice([f"{old} of {place}", f"{place} {old}", old.split()[-1]])

    def respelt(self, word: str) -> str | None:
        """A known variant of a name, in any script, or a slip of one letter."""
        if self._lexicon.counts.get(word, 0) > 300 and self._lexicon.part_of_speech(word)[0]:
            return None
        if self._parts.get(word):
            return self._rng.choice(self._parts[word])
        return slip(word, self._rng) if len(word) > 4 else None

    def _place(self) -> str:
        return self._rng.choice(self._rng.choice([self._places, self._countries]))

    def person(self) -> str:
        parts = (self._given, self._surnames) if self._rng.random() < 0.6 else [self._words] * 2
        return " ".join(self._early(x).title() for x in parts)

    def _early(self, names: Sequence[str]) -> str:
        return names[int(len(names) * self._rng.random() ** 3)]

    def _people(self) -> tuple[str, str]:
        rng, name = self._rng, self.person()
        first, last = name.split(" ", 1)
        other = self.person().split(" ", 1)
        rivals = [f"{other[0]} {last}", f"{first} {other[1]}"] * 3
        if first[0] != other[0][0]:
            rivals.append(f"{other[0][0]}. {last}")
        # Such an ending makes a woman's name of a man's.
        rivals += [f"{first}{x} {last}" for x in rng.sample(["a", "a", "e", "ine", "le", "na"], 2)]
        if rng.random() < 0.15:
            marks = rng.sample(rng.choice([("Jr.", "Sr."), _ROMAN]), 2)
            return f"{name} {marks[0]}", f"{name} {marks[1]}"
        return name, rng.choice(rivals)

    def other_form(self, name: str) -> str | None:
        rng, (first, _, rest) = self._rng, name.partition(" ")
        edits: dict[Callable[[str], str | None], float] = {
            lambda x: one_word(x, rng, self.respelt): 4,
            lambda _: f"{rng.choice(self._nicknames.get(first.lower(), [first]))} {rest}": 3,
            lambda x: WORD.sub(lambda y: self.respelt(y[0].lower()) or y[0], x): 2,
            lambda _: rng.choice([f"{first[0]}. {rest}", f"{rest}, {first[0]}."]): 2,
            lambda _: (
                f"{first} {rng.choice([self._early(self._given), 'J.', 'A', 'M.'])} {rest}"
            ): 2,
            lambda x: f"{rng.choice(_TITLES)} {x}": 1,
            lambda x: f"{x} ({rng.choice(self._nouns)})": 1.5,
            lambda x: f"{x} ({rng.choice(self._nouns)} of {self._place()})": 1,
            lambda x: f"{x}, {rng.choice(_TITLES)} of {self._place()}": 0.5,
        }
        return one_of(edits, name, rng)


def slip(word: str, rng: random.Random) -> str:
    """A typo that needs no knowledge of the word's language. It must have three letters."""
    at = rng.randrange(1, len(word) - 1)
    middles = ["", word[at] * 2, rng.choice(word)]
    turned = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return rng.choice([turned, *(word[:at] + middle + word[at + 1 :] for middle in middles)])
