"""Every row of the table, by name. To add a method, add it to `METHODS`."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence

import smd_jax
from baselines import word_vectors
from baselines.bag_of_words import BagOfWords
from baselines.cosine import Cosine
from baselines.fitted import VectorRegression
from baselines.resources import Resources
from smd_jax.errors import InputError
from smd_jax.scorer import Scorer


@dataclasses.dataclass(frozen=True)
class Method:
    """How to make a system: anything with `score(pairs)`, and `fit(pairs)` if it learns.

    Attributes:
        make: Builds it from the resources.
        needs: The attributes of `Resources` that it reads. Its row names them, and a saved
            ensemble keeps a copy of them.
        default: Whether the table has it when `--methods` is not given.
    """

    make: Callable[[Resources], Scorer]
    needs: tuple[str, ...] = ()
    default: bool = True


METHODS: dict[str, Method] = {
    "baseline-bin": Method(lambda r: BagOfWords(r.stopwords.words, binary=True), ("stopwords",)),
    "baseline-freq": Method(lambda r: BagOfWords(r.stopwords.words), ("stopwords",)),
    "baseline-tfidf": Method(
        lambda r: BagOfWords(r.stopwords.words, idf=r.idf), ("stopwords", "idf")
    ),
    "word2vec-prod": Method(
        lambda r: Cosine(functools.partial(word_vectors.multiplied, r.vectors)), ("vectors",)
    ),
    "word2vec-sum": Method(
        lambda r: Cosine(functools.partial(word_vectors.summed, r.vectors)), ("vectors",)
    ),
    "paragraph-vectors": Method(lambda r: Cosine(r.embed_paragraphs), ("paragraph_vectors",)),
    "skip-thoughts": Method(lambda r: Cosine(r.embed_thoughts), ("skip_thoughts",)),
    "skip-thoughts-reg": Method(lambda r: VectorRegression(r.embed_thoughts), ("skip_thoughts",)),
    "skip-thoughts-uni": Method(
        lambda r: Cosine(functools.partial(r.skip_thoughts.embed, part="uni")),
        ("skip_thoughts",),
        default=False,
    ),
    "skip-thoughts-bi": Method(
        lambda r: Cosine(functools.partial(r.skip_thoughts.embed, part="bi")),
        ("skip_thoughts",),
        default=False,
    ),
    "mover": Method(lambda r: smd_jax.Mover(r.vectors_source), ("vectors",)),
    "wmd": Method(lambda r: smd_jax.WordMoversDistance(r.vectors_source), ("vectors",)),
}

# Each ensemble, with the paper's members.
ENSEMBLES = {
    "average": (
        "baseline-bin",
        "baseline-tfidf",
        "word2vec-prod",
        "paragraph-vectors",
        "skip-thoughts",
    ),
    "regression": ("baseline-bin", "baseline-tfidf", "paragraph-vectors", "skip-thoughts"),
}


def build(
    name: str, resources: Resources | None = None, *, members: Sequence[str] | None = None
) -> Scorer:
    """The system of this name, not yet fitted. `members` replaces an ensemble's own."""
    check_names([name])
    resources = resources or Resources()
    if name not in ENSEMBLES:
        if members is not None:
            raise InputError(f"Only {' and '.join(ENSEMBLES)} have members, not {name}.")
        return METHODS[name].make(resources)

    from baselines.ensembles import Average, Ensemble  # Which build their members through us.

    chosen = check_members(ENSEMBLES[name] if members is None else members)
    return (Average if name == "average" else Ensemble)(chosen, resources)


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in METHODS and name not in ENSEMBLES:
            known = ", ".join([*METHODS, *ENSEMBLES])
            raise InputError(f"There is no method {name!r}. Choose from {known}.")


def check_members(members: Sequence[str]) -> Sequence[str]:
    if isinstance(members, str) or not members:
        raise InputError("An ensemble's members are a list of one or more method names.")
    check_names(members)
    if nested := ENSEMBLES.keys() & set(members):
        raise InputError(f"{min(nested)} is an ensemble, so it cannot be a member of one.")
    return members


def needs_of(names: Iterable[str]) -> list[str]:
    """The resources behind these methods, each once."""
    return list(dict.fromkeys(need for name in names for need in METHODS[name].needs))
