"""What one round's odds show of a list, of its columns and of a pair's rivals, for the next round.

These are pure functions of JAX or NumPy arrays. A place that holds no pair has the odds `NEVER`.
"""

from typing import Any, NamedTuple

from jaxtyping import Bool, Float, Int

from smd_jax.matching.confidence.levels import DIFFERENT, LEVELS, SAME
from smd_jax.matching.confidence.network import probability

NEVER = -12.0
_BANDS = (-4.0, -1.5, 0.0, 1.5, 4.0)


class Learnt(NamedTuple):
    """What a list shows.

    Attributes:
        shares: How often each level of agreement is found in each column. That is among likely
            copies, among pairs that the other columns make likely, and among rivals that lose.
        counts: How many such pairs fill each column.
        means, spreads: Of the likely copies' first few features in each column.
        overall: How many copies the list has, how clearly they stand out, and how alike they are.
    """

    shares: Float[Any, "columns 3 levels"]
    counts: Float[Any, "columns 3"]
    means: Float[Any, "columns few"]
    spreads: Float[Any, "columns few"]
    overall: Float[Any, " features"]


def learn(
    odds: Float[Any, " pairs"],
    columns: Float[Any, "pairs columns"],
    levels: Int[Any, "pairs columns"],
    cells: Float[Any, "pairs columns few"],
    whole: Float[Any, "pairs some"],
    leading: Bool[Any, " pairs"],
    best: Float[Any, "rows slots"],
) -> Learnt:
    """`best` has the odds of each row's pairs, best first. `leading` ones are among the first few.

    `columns` has each column's term of the `odds`.
    """
    xp, likely = odds.__array_namespace__(), probability(odds)
    losing, filled = (1 - likely) * leading, levels >= 0
    weights = [likely[:, None], probability(odds[:, None] - columns), losing[:, None]]
    weights = [weight * filled for weight in weights]
    by_level = [[(x * (levels == i)).sum(axis=0) for i in range(len(LEVELS))] for x in weights]
    totals = xp.permute_dims(xp.asarray(by_level), (2, 0, 1))
    counts = totals.sum(axis=-1)
    share = (weights[0] / (counts[:, 0] + 0.5))[..., None]
    means = (share * cells).sum(axis=0)
    spreads = xp.sqrt((share * (cells - means) ** 2).sum(axis=0) + 1e-3)

    rows, chances = best.shape[0], probability(best)
    bands = probability(2 * (best[:, :3, None] - xp.asarray(_BANDS))).sum(axis=0) / (rows + 3)
    alike = [x @ whole / (x.sum() + 1) for x in (likely, losing)]
    sizes = [likely.sum(), rows, chances.sum() / (chances[:, 0].sum() + 1)]
    overall = [xp.sqrt(bands.ravel()), *alike, xp.log1p(xp.asarray(sizes)).clip(max=7.5) / 4]
    return Learnt(
        (totals + 0.2) / (counts[..., None] + 1), counts, means, spreads, xp.concat(overall)
    )


def of_cells(
    learnt: Learnt, levels: Int[Any, "pairs columns"], cells: Float[Any, "pairs columns few"]
) -> Float[Any, "pairs columns features"]:
    """How usual each cell's agreement is for copies, and for their rivals."""
    xp, shares = cells.__array_namespace__(), learnt.shares.mT
    general = [
        shares[:, SAME],
        shares[:, DIFFERENT],
        xp.log1p(learnt.counts[:, :2]).clip(max=7) / 4,
    ]
    fixed = xp.concat([*general, learnt.means], axis=-1)
    fixed = xp.broadcast_to(fixed[:, None], (*shares.shape[:2], fixed.shape[-1]))
    table = xp.concat(
        [xp.log(shares) / 3, xp.log(shares.cumsum(axis=1)[..., :2]) / 3, fixed], axis=-1
    )
    usual = xp.tanh((cells - learnt.means) / learnt.spreads / 3)
    return xp.concat([table[xp.arange(levels.shape[1]), levels], usual], axis=-1)


def of_rivals(
    odds: Float[Any, " pairs"],
    rivals: Float[Any, "pairs 2 slots"],
    across: Float[Any, "pairs 2 slots"],
    ordered: bool,
) -> Float[Any, "pairs features"]:
    """`rivals` are the other pairs of each of the two rows, and `across` those of the other row
    with the same third rows. Unless the pair is `ordered`, its two rows are treated alike."""
    xp, likely = odds.__array_namespace__(), probability(rivals)
    best = xp.sort(rivals, axis=-1)[..., -3:].clip(NEVER, -NEVER)
    own = odds.clip(NEVER, -NEVER)[:, None, None]
    shared = likely * probability(across)
    sums = [likely, shared, likely - shared, (rivals > own) * likely, probability(rivals - own + 1)]
    sums = xp.log1p(xp.stack([x.sum(axis=-1) for x in sums], axis=-1))
    margin = xp.tanh((own - best[..., -1:]) / 4)
    path = xp.minimum(rivals, across).max(axis=-1, keepdims=True).clip(NEVER, -NEVER)
    sides = xp.concat([best / 6, margin, path / 6, sums], axis=-1)
    sides = sides if ordered else xp.sort(sides, axis=1)
    return xp.concat([own[:, 0] / 6, sides[:, 0], sides[:, 1]], axis=-1)
