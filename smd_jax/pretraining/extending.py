"""The second stage of pretraining: other languages, names and symbols for an English model."""

import dataclasses
import logging
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from smd_jax.base import InputError
from smd_jax.data import metrics
from smd_jax.inference.predictor import Predictor
from smd_jax.models.encoders.spelt import SpeltVectors
from smd_jax.models.network import Network
from smd_jax.models.word_flow import Blend
from smd_jax.pretraining import added_rows, checkpoint, loop, targets
from smd_jax.pretraining.corpus import WIKIPEDIA, read_corpus, read_paws
from smd_jax.pretraining.forming import Formed, Former
from smd_jax.pretraining.known import KnownPairs
from smd_jax.pretraining.lessons import Lesson, Lessons, joined
from smd_jax.pretraining.lexicon import Lexicon
from smd_jax.pretraining.names import NamePairs, read_names
from smd_jax.pretraining.parallel import Parallel, read_parallel
from smd_jax.pretraining.paraphrases import (
    STYLES,
    WrittenPairs,
    labelled_pairs,
    read_groups,
    texts_of,
)
from smd_jax.pretraining.plan import Extension
from smd_jax.pretraining.small_changes import SmallChanges
from smd_jax.pretraining.teachers import Teachers
from smd_jax.pretraining.translating import Translator
from smd_jax.saving import model_folder
from smd_jax.text import input_warnings
from smd_jax.text.multilingual import Multilingual
from smd_jax.text.vocabulary import Vocabulary
from smd_jax.training.trained import Trained

_log = logging.getLogger(__name__)

_DEV_PAIRS = 10_000
_RATE, _ROW_RATE = 0.3, 0.7  # Beside those of the first stage.
# Set anew on the English dev sets, for the layers as this stage leaves them.
BLEND = Blend(cosine_share=0.45, different_cost=0.12, doubt=3, contradiction_cost=0.1, safe=0.828)


def extend(
    english: Trained,
    data: Path,
    wordnet: Path,
    work: Path,
    plan: Extension,
    teachers: Teachers,
    excluded: Collection[str] = (),
) -> Trained:
    """The `english` model's rows stay as they are, and it is the teacher of all but the new rows.

    The other arguments are as for `run.pretrain`, but `data` also holds `parallel/` and
    `open-names/`.
    """
    if not english.network.english or english.readout.labels:
        raise InputError("Only an English model, as the first stage wrote it, can be extended.")
    _log.info("Reading the text.")
    parallel = dict(zip(("train", "dev"), read_parallel(data, excluded), strict=True))
    table = np.asarray(english.network.params["embedding"]["table"])
    text = zlib.crc32(repr([parallel, len(excluded)]).encode(), zlib.crc32(table.tobytes()))
    run = dataclasses.asdict(plan) | {"text": f"{text:08x}"}
    checkpoint.check(work / "extension", run)

    with input_warnings.gathered(silent=True):
        start = work / f"rows-{text:08x}-{plan.added_rows}"
        if not start.exists():
            model_folder.save(start, _with_rows(english, parallel["train"], teachers, plan))
        network = model_folder.load(start).network
        lessons = read_lessons(english.network, network, data, wordnet, parallel, excluded)
        dev = lessons["dev"].draw(min(_DEV_PAIRS, plan.lessons), "dev")

        def of_epoch(epoch: int) -> Lesson:
            return joined([*lessons["train"].draw(plan.lessons, f"{plan.seed} {epoch}").values()])

        def measure(model: Predictor) -> dict[str, float]:
            return {
                subject: metrics.pearson(model.scores(pairs), wanted[:, targets.SIMILARITY])
                for subject, (pairs, wanted) in dev.items()
            }

        row_rates = _ROW_RATE * (np.arange(network.module.tokens) >= len(table))
        network, history = loop.train(
            network, of_epoch, measure, work / "extension", run, _RATE, row_rates.astype("f4")
        )
    network = network.with_params({"blend": np.array(BLEND, "f4")})
    record = {
        **(english.training or {}),
        "epochs": english.epoch,
        "extension": dataclasses.asdict(plan),
        "teachers": teachers.names,
    }
    return Trained(network, loop.READOUT, english.settings, plan.epochs, history, {}, record)


def _with_rows(
    english: Trained, parallel: Parallel, teachers: Teachers, plan: Extension
) -> Trained:
    _log.info("Fitting the rows of the other languages.")
    words, params = english.network.reader.tokenizer, english.network.params
    assert isinstance(words, Vocabulary)
    table = np.asarray(params["embedding"]["table"], np.float32)
    extended, table = added_rows.add_rows(words, table, parallel, teachers, plan.added_rows)
    params = {**params, "embedding": {"table": table.astype("f2")}}
    network = Network.assemble(english.settings, 1, SpeltVectors(extended), params)
    return dataclasses.replace(english, network=network)


def read_lessons(
    english: Network,
    extended: Network,
    data: Path,
    wordnet: Path,
    parallel: dict[str, Parallel],
    excluded: Collection[str],
) -> dict[str, Lessons]:
    """Those of `train` and of `dev`. The `extended` network has the new rows, to align words by."""
    _log.info("Preparing the lessons.")
    corpus, paws, names = read_corpus(data, excluded), read_paws(data), read_names(data, excluded)
    lexicon, styles = Lexicon(wordnet, corpus.counts), [read_groups(x, excluded) for x in STYLES]
    words, table = extended.reader.tokenizer, extended.params["embedding"]["table"]
    assert isinstance(words, Multilingual)
    embedder = english.embedder()

    def embed(texts: Sequence[str]) -> np.ndarray:
        parts = range(0, len(texts), 20_000)
        return np.vstack([embedder(texts[start : start + 20_000]) for start in parts])

    found = {}
    for split, sources in {"dev": corpus.dev, "train": corpus.train}.items():
        former, groups = Former(sources, lexicon, embed), [style[split] for style in styles]
        aligned = added_rows.align_all(words, np.asarray(table, np.float32), parallel[split])
        translator = Translator(words, parallel[split], aligned, former, embed)
        labelled = [Formed(a, b, "paws", bool(label)) for a, b, label in paws[split]]
        prose = [text for _, text in sources[WIKIPEDIA]]
        claims = [text for _, text in sources["tatoeba"] + sources["wordnet-examples"]]
        found[split] = Lessons(
            english,
            former,
            [WrittenPairs(some, former, embed) for some in groups],
            labelled * 2 + [pair for some in groups for pair in labelled_pairs(some)],
            KnownPairs(former, lexicon, texts_of(*groups)),
            translator,
            NamePairs(names[split], prose, lexicon, embed, former.rng),
            SmallChanges(former, lexicon, translator, claims),
        )
    return found
