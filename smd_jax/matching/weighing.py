"""How sure the matches of a search are. Nothing is worked out until it is asked for."""

import dataclasses
import functools
from typing import Any

import numpy as np

from smd_jax.base import StrPath
from smd_jax.matching.confidence import gathering
from smd_jax.matching.confidence import judge as judges
from smd_jax.matching.confidence.judge import Judge
from smd_jax.matching.queries import Scored, Search
from smd_jax.matching.records import first_rows
from smd_jax.matching.scorer import Scores
from smd_jax.matching.scoring import SCORE
from smd_jax.reports import review as reviews
from smd_jax.text.postings import IndexPairs


@dataclasses.dataclass
class Weighing:
    search: Search

    @functools.cached_property
    def judge(self) -> Judge:
        search, given = self.search, (self.search.prepared, self.search.scorer)
        if search.asked is None:
            return judges.of_list(*given, search.rules.labels, None)
        weighed = search.weighed()
        weighed = weighed.take(np.lexsort(weighed.pairs.T[::-1]))
        pairs, names = (
            search.local(weighed.pairs),
            [search.asked.names[i] for i in search.asked.fields],
        )
        witness = gathering.between(*given, search.texts, search.count, pairs, names)
        sampled = np.arange(len(search.texts)) < search.count
        web = gathering.web_of(witness, pairs, sampled, search.request.one_to_one, weighed.parts)
        return Judge(witness, web, (search.local(search.labelled()), search.rules.same))

    def to_judge(self, scored: Scored) -> IndexPairs:
        """The pairs as the `judge` knows them, but for any exact repeats."""
        pairs = scored.pairs[~scored.repeats]
        return np.sort(pairs, axis=1) if self.search.asked is None else self.search.local(pairs)

    def chances(self, scored: Scored) -> Scores:
        found = np.ones(len(scored.pairs))
        if not scored.repeats.all():
            found[~scored.repeats] = self.judge(self.to_judge(scored)).chances
        return np.where(scored.said > 0, 1, found)

    def write_review(self, path: StrPath) -> None:
        search, request, records = self.search, self.search.request, self.search.prepared.records
        some = search.weighed() if request.threshold is None else search.scored
        some = some.take(~some.repeats & (some.said == 0))
        if request.threshold is None:
            some = some.take(np.sort(np.unique(self.to_judge(some), True, axis=0)[1]))
            some = some.take(reviews.in_doubt(self.to_judge(some), self.chances(some)))
        else:
            some = some.first(request.top_k)
            some = some.take(reviews.around(some.parts[:, SCORE], request.threshold))
        queries, others = some.pairs.T
        rows = np.stack([first_rows(search.of_row)[queries], records.firsts[others]], axis=1)
        texts = search.asked.texts if search.asked else records.row_texts, records.row_texts
        reviews.write(path, texts, rows, some.parts[:, SCORE], self.chances(some), search.labels)


@dataclasses.dataclass
class MatchDoubts:
    """As `Doubts`. `places` has each row's among the `kept` pairs."""

    weighing: Weighing
    kept: Scored
    places: list[slice]

    @functools.cached_property
    def confidences(self) -> list[list[float]]:
        return self.by_row(self.weighing.chances(self.kept))

    @functools.cached_property
    def evidence(self) -> dict[str, list[list[Any]]]:
        found = self.weighing.judge.evidence(self.weighing.to_judge(self.kept))
        found = judges.spread(found, ~self.kept.repeats, len(self.kept.pairs))
        return {name: self.by_row(values) for name, values in found.items()}

    @functools.cached_property
    def columns(self) -> dict[str, dict[str, Any]]:
        return self.weighing.judge.learnt()

    def by_row(self, values: np.ndarray) -> list[list[Any]]:
        return list(map(values.tolist().__getitem__, self.places))
