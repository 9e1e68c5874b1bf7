"""Score pairs of texts, in input order. With no --model, give the untrained similarity.

Examples:
  smd score "Where is my parcel?" "My delivery has not come"
  smd score --model=model --data=pairs.csv --out=scores.csv
"""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from absl import flags

from launch import cluster_flags, data_flags, loading, runner
from smd_jax.errors import InputError

if TYPE_CHECKING:
    from smd_jax import Scorer

_MODEL = flags.DEFINE_string("model", None, "A saved model's folder.")
_DATA = flags.DEFINE_string(
    "data", None, "A file of pairs, - for standard input, or a named set or folder's test split."
)
_OUT = flags.DEFINE_string("out", None, "A .csv, .tsv, .jsonl or .json file to write.")
_JSON = flags.DEFINE_bool("json", False, "Print the scores and labels as one JSON object.")

_Texts = list[tuple[str, str]]
_Row = tuple[str, str, float, Any]


def main(words: list[str]) -> None:
    if len(words) != (0 if _DATA.value else 2):
        raise InputError("Give either two texts, each in quotes, or --data=FILE.")

    writes = cluster_flags.join(_DATA.value)

    from smd_jax.data import writing
    from smd_jax.evaluation import gives_classes

    writing.refuse_overwrite(_OUT.value, _DATA.value, _MODEL.value)
    scorer = loading.load_scorer(_MODEL.value)
    has_labels = gives_classes(scorer)
    chunks = _read(_DATA.value, scorer) if _DATA.value else [[(words[0], words[1])]]
    rows: Iterable[_Row] = _scored(scorer, chunks)
    if not writes:
        list(rows)
        return
    if _JSON.value:
        rows = list(rows)

    if _OUT.value or (_DATA.value and not _JSON.value):
        header = ["text1", "text2", "score", "label"][: 3 + has_labels]
        writing.write_table(_OUT.value, header, (row[: len(header)] for row in rows))
    elif not _JSON.value:
        [(_, _, score, label)] = rows
        shown = label if str(label).isprintable() else ascii(label)
        print(f"{score:.4f}\t{shown}" if has_labels else f"{score:.4f}")
    if _JSON.value:
        labels = [row[3] for row in rows] if has_labels else None
        print(json.dumps({"scores": [row[2] for row in rows], "labels": labels}))


def _read(source: str, scorer: "Scorer") -> Iterable[_Texts]:
    """A file is streamed, so memory does not grow with it."""
    from smd_jax import data
    from smd_jax.data.named import NAMED

    layout = data_flags.layout()
    if source == "-" or (
        source not in NAMED and os.path.exists(source) and not os.path.isdir(source)
    ):
        return (chunk.texts for chunk in data.iter_pairs(source, layout))
    return [data.load_split(source, "test", layout, seed=loading.seed_of(scorer)).texts]


def _scored(scorer: "Scorer", chunks: Iterable[_Texts]) -> Iterator[_Row]:
    from smd_jax.scorer import predict

    for texts in chunks:
        scores, labels = predict(scorer, texts)
        for pair, score, label in zip(
            texts, scores, labels or itertools.repeat(None), strict=False
        ):
            yield *pair, round(float(score), 7), label


if __name__ == "__main__":
    runner.run(main)
