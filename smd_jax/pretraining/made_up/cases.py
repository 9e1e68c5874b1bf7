"""A made-up list as `dedupe` or `match` would see it, with the right answer for each candidate."""

import random
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.data.text_lists import TextList
from smd_jax.matching.confidence import gathering
from smd_jax.matching.confidence.rounds import Evidence, Job, Web
from smd_jax.matching.prepared import Prepared, Rule, embedded
from smd_jax.matching.queries import candidates
from smd_jax.matching.records import Records
from smd_jax.matching.scorer import ListScorer
from smd_jax.pretraining.made_up.lists import MadeUp
from smd_jax.text.postings import distinct

ARRAYS = 4 + len(Evidence._fields)  # Of a case.
_READ_SHARE = 0.12  # Of the wide lists. A model of the user's reads those too.


class Case(NamedTuple):
    """`things` says which thing each of the web's rows is."""

    web: Web
    things: Int[np.ndarray, " rows"]

    @property
    def same(self) -> Bool[np.ndarray, " pairs"]:
        return np.equal(*self.things[self.web.pairs.T])

    def arrays(self) -> list[np.ndarray]:
        web = self.web
        return [self.things, web.pairs, web.sampled, np.array(web.job), *web.evidence]

    @classmethod
    def of_arrays(cls, *arrays: np.ndarray) -> "Case":
        things, pairs, sampled, job, *evidence = arrays
        return cls(Web(pairs, Evidence(*evidence), sampled, Job(*job.tolist())), things)


def case_of(made: MadeUp, rng: random.Random) -> Case:
    scorer = ListScorer.of(None)
    prepared = Prepared().changed(_records(made), scorer)._replace(rule=Rule(columns=made.names))
    things = [made.things[row] for row in prepared.records.firsts]
    if made.queries is None:
        none = np.zeros((0, 2), np.int64)
        witness, pairs, sampled = gathering.within(prepared, scorer, none[:, 0], none)
    else:
        asked = _records(made.queries)
        queries = asked.texts()
        pairs = candidates(prepared, scorer, queries, embedded(queries, scorer), False, 1, None)
        met = distinct(pairs[:, 1])
        things = [made.queries.things[row] for row in asked.firsts] + [things[i] for i in met]
        texts, sampled = (
            queries + prepared.records.texts(met),
            np.arange(len(things)) < len(queries),
        )
        pairs[:, 1] = len(queries) + met.searchsorted(pairs[:, 1])
        witness = gathering.between(
            prepared, scorer, texts, len(queries), pairs, made.queries.names
        )
    witness.reads |= rng.random() < _READ_SHARE
    web = gathering.web_of(witness, pairs, sampled, made.one_to_one)
    return Case(web, np.unique(things, return_inverse=True)[1])


def _records(made: MadeUp) -> Records:
    """With no warning of its blank rows."""
    listed = TextList(made.names, made.rows, list(range(len(made.names))))
    return Records().added(listed, Records().find(listed.texts, adding=True))
