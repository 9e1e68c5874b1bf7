"""How `dedupe` and `match` treat a model. Each network supplies its own record."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from smd_jax.text.vocabulary import Vocabulary


class Weights(NamedTuple):
    """What each part counts for in a score within a list. They add up to 1."""

    model: float = 1.0
    topic: float = 0.0
    overlap: float = 0.0


class Sieve(NamedTuple):
    """Which pairs of a long list the pretrained model reads, when only a safe score counts.

    Attributes:
        texts: A list of no more is not sieved.
        near: A text's further candidates are read only if either text of them has a safe score.
        short: A pair whose texts have no more characters is always read, which costs little.
        meaning, spelling: Any other needs one of these two cosines.
        sizes, rise: Those rise by so much as its shorter text grows from the one size to the other,
            since all long texts are a little alike.
        light, costs, least: The higher cosine must also reach the `least`, after the `costs` of
            what `sieve.unmoved` finds with this `light`.
    """

    texts: int = 2000
    near: int = 10
    short: int = 16
    meaning: float = 0.68
    spelling: float = 0.75
    sizes: tuple[int, int] = (60, 180)
    rise: float = 0.12
    light: float = 0.45
    costs: tuple[float, float] = (0.075, 0.112)
    least: float = 0.49


@dataclasses.dataclass(frozen=True, kw_only=True)
class Policy:
    """All were chosen on dev sets. docs/duplicates.md tells how they make a score.

    Attributes:
        vocabulary: That of a model from `smd pretrain`, or of one that was trained on from it. Its
            common words tell prose from records. No other model's scores depend on a list.
        in_records, in_prose: The `Weights` in each kind of list. The model must have some.
        wordiness: A list is all records at the first value, and all prose at the second. It is the
            share of its words that are among the `common_words`, less twice the share of numbers.
        in_wordy, wordy_sizes: The `Weights` in a list of long texts. They start to count when its
            texts have the first number of characters on average, and count fully at the second.
        keyword_share, keyword_power: There, so much of the overlap is that of whole words, each of
            which counts by this power of its idf.
        lead: A word that comes first counts double, and one after so many words half as much again.
        unread, rough: There the model does not read a pair that shares less of its words than the
            first value, and whose cosine by meaning is below the second. Its score is about so much
            of each, instead.
        list_sizes: The model alone counts up to the first size, and the weights from the second.
        trusted: Above this score, too, the model counts for more, and from 0.94 it alone does. The
            second is for a list of long texts.
        rarity_power: A piece of spelling counts by this power of its idf.
        digit_weight: One with a digit in it, which may be part of a code, counts this much more.
        target_share: How much it matters that a match has more in it than the query has.
        run_words, run_texts: Boilerplate is a run of so many words that so many texts have.
        boilerplate_words, boilerplate_share: Two texts lose theirs if it has at least so many
            words, and is at least this share of the shorter.
        template_share: A text loses what this share of the list has, if its partner has none.
        neighbours: The candidates by meaning for a text in `dedupe`, before the floors.
        floor, floor_slope: A candidate needs this cosine, plus this much times the log of its rank.
        least_cosine: Given a score, the cosine below which no pair can reach it, if that is known.
        crowd: A text whose furthest candidate is this near lies in a crowd of near copies.
        candidates: Those for a query, by meaning and by spelling.
        short_list: A query is compared with every text of a list that is no longer than this.
        visits: A search by spelling follows a text's rarest pieces to at most so many others.
        visit_share: For a query, it goes on to this share of a long list.
        least_overlap: What those pieces must add up to in `dedupe`.
        probes: The cells of a long list that are searched by meaning, in `dedupe` and for a query.
        safe_probes: Those in `dedupe` when only a safe score counts, which only a near text has.
        probability, scale_share: The default cut on a class's probability, and on a regression's
            range. They are the lowest at which nine in ten pairs were duplicates on each dev set.
        loose: This share of the scale below the default cut, every word may be in conflict.
        unreadable_share: The share that may be, in texts whose score says nothing.
        other_languages: Whether conflicts leave their ordinary words to the model: below the
            default cut, and at it.
    """

    vocabulary: Vocabulary | None = None
    in_records: tuple[float, ...] = (0.45, 0, 0.55)
    in_prose: tuple[float, ...] = (0.05, 0.75, 0.2)
    wordiness: tuple[float, float] = (0.15, 0.45)
    common_words: int = 100
    list_sizes: tuple[int, int] = (20, 60)
    in_wordy: tuple[float, ...] = (0.1, 0, 0.9)
    wordy_sizes: tuple[int, int] = (250, 400)
    keyword_share: float = 0.7
    keyword_power: float = 1.3
    lead: int = 12
    unread: tuple[float, float] = (0.4, 0.92)
    rough: tuple[float, float] = (0.42, 0.5)
    trusted: tuple[float, float] = (0.9, 0.6)
    rarity_power: float = 3.0
    digit_weight: float = 3.0
    target_share: float = 0.2
    run_words: int = 7
    run_texts: int = 3
    boilerplate_words: int = 6
    boilerplate_share: float = 0.4
    template_share: float = 0.2
    neighbours: int = 32
    floor: float = 0.45
    floor_slope: float = 0.06
    least_cosine: Callable[[float], float] | None = None
    crowd: float = 0.85
    candidates: tuple[int, int] = (24, 8)
    short_list: int = 128
    visits: int = 500
    visit_share: float = 0.1
    least_overlap: float = 0.2
    probes: tuple[int, int] = (20, 96)
    safe_probes: int = 8
    sieve: Sieve = dataclasses.field(default_factory=Sieve)
    probability: float = 0.8
    scale_share: float = 0.9
    loose: float = 0.2
    unreadable_share: float = 0.2
    other_languages: tuple[bool, bool] = (False, False)
