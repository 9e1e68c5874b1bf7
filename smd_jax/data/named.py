"""The data sets that have a name, and where their files are published."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from smd_jax.storage.downloads import Remote

SAMPLE = Path(__file__).with_name("sample.tsv")

_GITHUB = "https://raw.githubusercontent.com"
_DATASET_STS = "brmson/dataset-sts/e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081/data"
_FOLDERS = {
    "mrpc": f"{_DATASET_STS}/para/msr",
    "sick": f"{_DATASET_STS}/sts/sick2014",
    "sts": f"{_DATASET_STS}/sts/semeval-sts",
    "stsb": "sudha93/semanticTextualSimilarity/f1ecd82418d9b84e48baef14d499d0fc23430360/"
    "stsbenchmark",
    "quora": "galsang/BIMPM-pytorch/17f3735716437622904508797ea2724e9d0dcafc/.data/quora",
    "stopwords": "igorbrigadir/stopwords/ab85d86c3fac0360020a921b91ccf9d697b54757/en",
}


def _remotes() -> dict[str, Remote]:
    remotes = {}
    for line in Path(__file__).with_name("checksums.tsv").read_text("utf-8").splitlines():
        path, digits = line.split("\t")
        folder, rest = path.split("/", 1)
        remotes[path] = Remote(path, f"{_GITHUB}/{_FOLDERS[folder]}/{rest}", f"sha256:{digits}")
    return remotes


REMOTES = _remotes()
ONIX = REMOTES["stopwords/onix.txt"]


@dataclasses.dataclass(frozen=True)
class NamedSet:
    """`files` gives, for each split, how the paths of its files in `REMOTES` start."""

    task: str
    symmetric: bool
    files: Mapping[str, str | tuple[str, ...]]
    label: str | None = None
    columns: tuple[int, int, int] | None = None  # Left, right and label, where there is no header.

    def remotes(self, split: str) -> list[Remote]:
        starts = self.files.get(split, ())
        return [remote for path, remote in REMOTES.items() if path.startswith(starts)]


_MRPC = {"train": "mrpc/msr-para-train", "dev": "mrpc/msr-para-val", "test": "mrpc/msr-para-test"}
_SICK = {"train": "sick/SICK_train", "dev": "sick/SICK_trial", "test": "sick/SICK_test"}
_STSB = {"train": "stsb/sts-train", "dev": "stsb/sts-dev", "test": "stsb/sts-test"}
_QUORA = {"dev": "quora/dev", "test": "quora/test"}
_STS: dict[str, str | tuple[str, ...]] = {
    "train": ("sts/2012/", "sts/2013/", "sts/2015/"),
    "test": "sts/2016/",
}

NAMED = {
    "sample": NamedSet("classification", True, {}, "duplicate"),
    "mrpc": NamedSet("classification", True, _MRPC),
    "quora": NamedSet("classification", True, _QUORA, columns=(2, 3, 1)),
    "sick-e": NamedSet("classification", False, _SICK, "entailment_judgment"),
    "sick-r": NamedSet("regression", True, _SICK, "relatedness_score"),
    "stsb": NamedSet("regression", True, _STSB, columns=(6, 7, 5)),
    "sts16": NamedSet("regression", True, _STS, columns=(2, 3, 1)),
}
