"""The passages of two long texts, with their partners and their effects."""

from collections.abc import Iterator

import numpy as np

from smd_jax.explaining.alignment import Word
from smd_jax.inference import scoring
from smd_jax.inference.passage_flow import NO_PARTNER, Side
from smd_jax.inference.predictor import Predictor
from smd_jax.models.readout import LinearOutput

Passages = tuple[Word, ...]


def find_passages(
    predictor: Predictor, texts: tuple[str, str]
) -> tuple[Passages, Passages, LinearOutput]:
    """Those of each text, and the number that they explain."""
    [sides] = scoring.passages_of(predictor.network).sides(texts, np.array([[0, 1]]))
    terms = sides[0].total + sides[1].total
    target = predictor.readout.linear(terms)

    def of(place: int, side: Side) -> Iterator[Word]:
        gains = ((side.terms - terms) * target.weights).sum(axis=(1, 2))
        effects = gains * side.masses / (1 - side.masses).clip(1e-6)
        scores = predictor.readout.scores(side.terms)
        values = zip(
            side.spans,
            *(x.tolist() for x in (effects, side.partners, scores, side.shared)),
            strict=True,
        )
        for index, ((start, end), effect, partner, score, shared) in enumerate(values):
            partner = None if partner == NO_PARTNER else partner
            yield Word(
                texts[place][start:end], place, index, start, end, effect, partner, score, shared
            )

    return tuple(of(0, sides[0])), tuple(of(1, sides[1])), target
