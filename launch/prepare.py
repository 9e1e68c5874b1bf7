"""Builds the idf table, paragraph vectors and skip-thoughts that `smd sts` uses.

The corpus is a MediaWiki dump, extracted Wikipedia text or plain text with a paragraph a line:
one file or a folder of them, compressed or not.

    smd prepare --corpus=enwiki-pages-articles.xml.bz2 --out=resources
    smd sts --data=sts16 --resources=resources
"""

import json
from pathlib import Path

from absl import flags

from baselines.settings import PREPARED, ParagraphSettings, SkipThoughtSettings
from launch import runner
from smd_jax.base import InputError

_CORPUS = flags.DEFINE_string("corpus", None, "A file of text, or a folder of such files.")
_OUT = flags.DEFINE_string(
    "out", None, "The folder to fill. If unset, the cache, where `smd sts` looks by default."
)
_ONLY = flags.DEFINE_list("only", ",".join(PREPARED), "What to build. The rest is left as it is.")
_VECTORS = flags.DEFINE_string(
    "vectors", "builtin", "Word vectors that start and expand the skip-thought vocabulary."
)
_EPOCHS = flags.DEFINE_integer(
    "paragraph_epochs", ParagraphSettings.epochs, "Passes of PV-DM over the corpus.", lower_bound=1
)
_STEPS = flags.DEFINE_integer(
    "skip_thought_steps",
    SkipThoughtSettings.steps,
    f"Batches of {SkipThoughtSettings.batch_size} sentences to train skip-thoughts on.",
    lower_bound=1,
)
_SIZE = flags.DEFINE_integer(
    "skip_thought_size",
    SkipThoughtSettings.hidden_size,
    "Units of the uni encoder. The combined vector is twice as wide.",
    lower_bound=2,
)
_RANDOM_START = flags.DEFINE_bool(
    "skip_thought_random_start",
    False,
    "Start from random weights, as published. --vectors then only expand the vocabulary.",
)
_SEED = flags.DEFINE_integer("seed", 0, "Seeds both models.", lower_bound=0, upper_bound=2**31 - 1)
_JSON = flags.DEFINE_bool("json", False, "Print one JSON object.")


def main() -> None:
    if not _CORPUS.value:
        raise InputError("Give the text to learn from, as --corpus=FILE or --corpus=FOLDER.")
    if not _ONLY.value:
        raise InputError(f"--only is empty. Choose from {', '.join(PREPARED)}.")
    if _SIZE.value % 2:
        raise InputError("--skip_thought_size must be even: the bi encoder has two halves.")

    from baselines.preparation import prepare
    from smd_jax.storage.cache import cache_dir

    records = prepare(
        _CORPUS.value,
        Path(_OUT.value) if _OUT.value else cache_dir() / "resources",
        _ONLY.value,
        _VECTORS.value,
        ParagraphSettings(epochs=_EPOCHS.value, seed=_SEED.value),
        SkipThoughtSettings(
            hidden_size=_SIZE.value,
            steps=_STEPS.value,
            seed=_SEED.value,
            random_start=_RANDOM_START.value,
        ),
    )
    if _JSON.value:
        print(json.dumps({record.pop("kind"): record for record in records}))
        return
    for record in records:
        print("{folder}: {name} ({seconds:,.0f} s)".format_map(record), flush=True)


if __name__ == "__main__":
    runner.run(main)
