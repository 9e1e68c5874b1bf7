"""Groups from probabilities. The two groups whose pairs are likeliest on average merge first.

The merges come in one order whatever the cut, so a lower cut only adds to them.
"""

import collections
import heapq
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from smd_jax.matching.grouping import Clash, Group
from smd_jax.text.postings import IndexPairs

# A pair that was no candidate counts as 0, unless each member of the smaller group has this many.
_ENOUGH = 3


def groups(
    pairs: IndexPairs,
    chances: Float[np.ndarray, " pairs"],
    cut: float,
    earlier: Sequence[Group],
    clash: Clash,
) -> list[Group]:
    """The `earlier` groups stay whole. A member's score is the cut at which it joins the keeper."""
    found = {
        group.keeper: Group([*group.members], group.keeper, {**group.scores}) for group in earlier
    }
    homes = {text: group.keeper for group in earlier for text in group.members}
    links = collections.defaultdict[int, dict[int, list[float]]](dict)  # A sum, and a count.
    worthwhile = np.isin(pairs, [*pairs[chances >= min(cut, 0.01)].ravel(), *homes]).all(axis=1)
    for pair, chance in zip(pairs[worthwhile].tolist(), chances[worthwhile].tolist(), strict=True):
        a, b = (homes.get(text, text) for text in pair)
        if a != b:
            links[b][a] = both = links[a].setdefault(b, [0, 0])
            both[:] = both[0] + chance, both[1] + 1
    found |= {text: Group([text], text, {}) for text in links if text not in found}

    def mean(a: int, b: int) -> float:
        (total, count), sizes = links[a][b], [len(found[x].members) for x in (a, b)]
        return total / max(count, min(sizes[0] * sizes[1], _ENOUGH * min(sizes)))

    def offers(a: int) -> Iterator[tuple[float, int, int]]:
        return ((-x, min(a, b), max(a, b)) for b in links[a] if (x := mean(a, b)) >= cut)

    waiting, lowest = sorted({offer for text in found for offer in offers(text)}), 1.0
    while waiting:
        height, a, b = heapq.heappop(waiting)
        if (
            b not in links.get(a, ())
            or mean(a, b) != -height
            or clash(found[a].members, found[b].members)
        ):
            continue
        lowest, gone = min(lowest, -height), found.pop(b)
        found[a].members.extend(gone.members)
        found[a].scores.update(dict.fromkeys(gone.members, lowest))
        for other, (total, count) in links.pop(b).items():
            del links[other][b]
            if other != a:
                links[other][a] = both = links[a].setdefault(other, [0, 0])
                both[:] = both[0] + total, both[1] + count
        for offer in offers(a):
            heapq.heappush(waiting, offer)
    return sorted(x._replace(members=sorted(x.members)) for x in found.values() if x.scores)
