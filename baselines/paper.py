"""The figures that King, Gharbieh, Park and Cook published for SemEval-2016 Task 1."""

from collections.abc import Mapping

_SCORED_PAIRS = {
    "answer-answer": 254,
    "headlines": 249,
    "plagiarism": 230,
    "postediting": 244,
    "question-question": 209,
}

# Pearson's r on those sets, then on "all".
PUBLISHED = {
    "baseline-bin": (0.50937, 0.70636, 0.80108, 0.76370, 0.61827, 0.67881),
    "baseline-freq": (0.44204, 0.72754, 0.79604, 0.79483, 0.65749, 0.68122),
    "baseline-tfidf": (0.45928, 0.66593, 0.75778, 0.77204, 0.61710, 0.65271),
    "word2vec-prod": (0.39310, 0.60667, 0.71528, 0.21306, 0.10847, 0.41322),
    "word2vec-sum": (0.13521, 0.14328, 0.23290, -0.02673, 0.25153, 0.14303),
    "paragraph-vectors": (0.41123, 0.69169, 0.60488, 0.75547, -0.02245, 0.50206),
    "skip-thoughts": (0.27148, 0.23199, 0.49643, 0.48636, 0.17749, 0.33446),
    "skip-thoughts-reg": (0.28626, 0.51019, 0.66708, 0.69947, 0.40459, 0.51299),
    "average": (0.58520, 0.69006, 0.78923, 0.82540, 0.58605, 0.69635),
    "regression": (0.55254, 0.71353, 0.79769, 0.81291, 0.62037, 0.69940),
}


def published(method: str, sizes: Mapping[str, int]) -> dict[str, float]:
    """The figures for those sets that are 2016's, by name and size: other years reuse the names."""
    figures = dict(zip([*_SCORED_PAIRS, "all"], PUBLISHED.get(method, ()), strict=False))
    same = [name for name, size in sizes.items() if _SCORED_PAIRS.get(name) == size]
    same += ["all"] * (sizes == _SCORED_PAIRS)
    return {name: figures[name] for name in same if figures}
