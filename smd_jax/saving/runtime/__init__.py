"""The Python program that an export carries: copies of our own modules, so it reads texts alike."""

import re
import zlib
from pathlib import Path

from smd_jax.conflicts import lexicon

# These may import only each other, JAX, NumPy, SciPy, tokenizers and safetensors, as a test checks.
MODULES = (
    *("saving/runtime/exported", "saving/runtime/shapes", "batching/encoded"),
    *("text/encoding", "text/input_warnings", "text/subwords", "text/tokens", "text/vectors"),
    *("base/__init__", "base/errors", "text/words", "text/spellings", "batching/joining"),
    *("text/characters", "text/markup", "text/vocabulary", "text/word_reader"),
    *("text/languages", "text/multilingual", "text/numbers", "text/numerals", "text/denials"),
    *("conflicts/accounting", "conflicts/english", "conflicts/items", "conflicts/letter_case"),
    *("conflicts/foreign", "conflicts/lexicon", "conflicts/moving", "conflicts/order"),
    *("conflicts/records", "conflicts/spelling", "conflicts/verdicts", "conflicts/__init__"),
    *("conflicts/kinds", "conflicts/leftovers", "conflicts/nesting", "conflicts/substitutes"),
    *("text/passages", "conflicts/changes", "inference/passage_flow"),
    *("storage/atomic", "storage/checksums", "storage/folders", "storage/scratch"),
)

_ENTRY = '''\
"""A scorer of pairs of texts, exported by smd-jax. See README.md."""

import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
sys.path.append(str(FOLDER))

from {package}.saving.runtime import exported


def load():
    """The scorer, which has `score(pairs)` and `predict(pairs)`."""
    return exported.ExportedScorer(FOLDER)


if __name__ == "__main__":
    exported.main(FOLDER, sys.argv[1:])
'''


def program(with_lexicon: bool) -> dict[str, bytes]:
    """Each file's content, by its path in the export."""
    root = Path(__file__).parents[2]
    sources = {name: (root / f"{name}.py").read_text(encoding="utf-8") for name in MODULES}
    # Exports of different releases can then be used in one process.
    package = f"smd_{zlib.crc32(''.join(sources.values()).encode()):08x}"
    files = {"scorer.py": _ENTRY.format(package=package)}
    for name, source in sources.items():
        source = source.replace("from jaxtyping ", "from smd_jax.saving.runtime.shapes ")
        files[f"{package}/{name}.py"] = re.sub(r"\bfrom smd_jax\b", f"from {package}", source)
        files = {(package / up / "__init__.py").as_posix(): "" for up in Path(name).parents} | files
    known = [lexicon.FILE, lexicon.FILE.with_name("NOTICE.md")] if with_lexicon else []
    written = {name: text.encode() for name, text in files.items()}
    return written | {f"{package}/conflicts/{file.name}": file.read_bytes() for file in known}
