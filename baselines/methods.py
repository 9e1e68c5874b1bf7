"""Every row of the table, by name. To add a method, add it to `METHODS`."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import smd_jax
from baselines.bag_of_words import counted, multiplied, summed
from baselines.ensembles import KIND, Average, Ensemble
from baselines.fitted import VectorRegression
from baselines.resources import Resources
from smd_jax.base import InputError, StrPath
from smd_jax.inference.cosine import Cosine
from smd_jax.inference.scorer import Scorer
from smd_jax.storage import folders


class _Frozen:
    """A model with no `fit`, which a table or an ensemble would otherwise call."""

    def __init__(self, model: Scorer) -> None:
        self.score = model.score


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


def _cosine(embed: Callable[..., Any], *resources: Any, **options: Any) -> Cosine:
    return Cosine(functools.partial(embed, *resources, **options))


_STOP, _THOUGHTS = ("stopwords",), ("skip_thoughts",)
METHODS: dict[str, Method] = {
    "baseline-bin": Method(lambda r: _cosine(counted, r.stopwords.words, binary=True), _STOP),
    "baseline-freq": Method(lambda r: _cosine(counted, r.stopwords.words), _STOP),
    "baseline-tfidf": Method(
        lambda r: _cosine(counted, r.stopwords.words, idf=r.idf), (*_STOP, "idf")
    ),
    "word2vec-prod": Method(lambda r: _cosine(multiplied, r.vectors), ("vectors",)),
    "word2vec-sum": Method(lambda r: _cosine(summed, r.vectors), ("vectors",)),
    "paragraph-vectors": Method(lambda r: _cosine(r.embed_paragraphs), ("paragraph_vectors",)),
    "skip-thoughts": Method(lambda r: _cosine(r.embed_thoughts), _THOUGHTS),
    "skip-thoughts-reg": Method(lambda r: VectorRegression(r.embed_thoughts), _THOUGHTS),
    "skip-thoughts-uni": Method(
        lambda r: _cosine(r.skip_thoughts.embed, part="uni"), _THOUGHTS, default=False
    ),
    "skip-thoughts-bi": Method(
        lambda r: _cosine(r.skip_thoughts.embed, part="bi"), _THOUGHTS, default=False
    ),
    "mover": Method(lambda r: smd_jax.Mover(r.vectors_source), ("vectors",)),
    "wmd": Method(lambda r: smd_jax.WordMoversDistance(r.vectors_source), ("vectors",)),
    "pretrained": Method(lambda r: _Frozen(r.pretrained), ("pretrained",)),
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
    """Makes the system of this name. One that learns from scored pairs has a `fit` to call first.

    Args:
        name: A key of `METHODS`, or one of the ensembles, `average` and `regression`.
        resources: By default whatever is prepared in the cache.
        members: For an ensemble, the methods to combine in place of the paper's.
    """
    check_names([name])
    resources = resources or Resources()
    if name not in ENSEMBLES:
        if members is not None:
            raise InputError(f"Only {' and '.join(ENSEMBLES)} have members, not {name}.")
        return METHODS[name].make(resources)
    chosen = check_members(ENSEMBLES[name] if members is None else members)
    systems = {member: METHODS[member].make(resources) for member in chosen}
    save = functools.partial(resources.save, needs=needs_of(chosen))
    return (Average if name == "average" else Ensemble)(systems, save)


def load_ensemble(path: StrPath) -> Ensemble:
    """Opens the ensemble that `smd sts --save`, or its own `save`, wrote in this folder."""
    with folders.loading(path, KIND, 1) as manifest:
        rule, members = manifest["rule"], check_members(manifest["members"])
    ensemble: Any = build(rule, Resources.saved(Path(path), needs_of(members)), members=members)
    ensemble.restore(Path(path), manifest.get("fingerprint", ""))
    return ensemble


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
