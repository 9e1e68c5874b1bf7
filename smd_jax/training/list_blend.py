"""How far `dedupe` and `match` should trust a trained model, beside the default one.

In a list, the default model also knows which spellings are rare. A model that has learnt from pairs
alone can be better on pairs, and yet worse there.
"""

import logging
from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from smd_jax.data import Pairs, metrics
from smd_jax.models.readout import ListBlend
from smd_jax.models.word_flow import THRESHOLD
from smd_jax.training.calibration import clear_gain, fit_start

_log = logging.getLogger(__name__)

Values = Float[np.ndarray, " pairs"]
# The default model's scores for some pairs, within the lists that all the texts form. It gives None
# for prose, unless the last argument says that the pairs are searches.
ListScores = Callable[[list[tuple[str, str]], np.ndarray, bool], Values | None]

_SHARES = (0.0, 0.15, 0.3, 0.5, 0.7, 0.85, 1.0)
_ENOUGH_PAIRS = 500


def fit(
    list_scores: ListScores,
    sets: tuple[Pairs, Pairs],
    targets: list[np.ndarray],
    log_odds: Values | None,
    queries: Int[np.ndarray, " pairs"] | None,
    *,
    proven: bool,
) -> tuple[ListBlend | None, dict[str, float]]:
    """The blend, and what it gives on dev if that is a search.

    `sets` and `targets` are of train and dev. `log_odds` are the model's on dev, if it has learnt.
    If it is `proven` to have, it has half the say unless dev clearly shows a better share.
    """
    (train, dev), labels = sets, targets[1]
    more = np.random.default_rng(0).permutation(len(train))[: max(_ENOUGH_PAIRS - len(dev), 0)]
    rows = np.append(np.arange(len(dev)), len(dev) + more)
    scores = list_scores(dev.texts + train.texts, rows, queries is not None)
    if scores is None:
        return None, {}
    line = fit_start(
        scores, np.append(labels, targets[0][more]), 2, THRESHOLD, mined=queries is not None
    )
    slope, shift = (float(np.diff(line[name].ravel())[0]) for name in ("kernel", "bias"))

    def losses(share: float) -> Values:
        own = 0 if log_odds is None else share * log_odds
        odds = own + (1 - share) * (slope * scores[: len(dev)] + shift)
        if queries is None:
            return np.logaddexp(0, np.where(labels, -odds, odds))
        return 1 - 1 / metrics.first_ranks(odds, labels, queries)

    # The epoch was chosen on dev too, so a small dev set flatters the model.
    shares = [x for x in _SHARES if x <= 0.5 or len(losses(0)) >= _ENOUGH_PAIRS]
    usual, share = 0.5 * proven, min(shares, key=lambda x: losses(x).mean())
    if log_odds is None or not clear_gain(losses(usual) - losses(share)):
        share = usual
    if log_odds is not None and not share:
        _log.warning(
            "On dev, it is not clearly better than the default model is within a list. So `dedupe` "
            "and `match` will rank as that does, on the scale of these labels."
        )
    blend = None if share == 1 else ListBlend(share, slope, shift)
    if queries is None:
        return blend, {}
    top_1, before = (float(np.mean(losses(x) == 0)) for x in (share, 0))
    return blend, {"top_1": top_1, "default_top_1": before}
