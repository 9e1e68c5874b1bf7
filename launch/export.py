"""Write a model as a scorer that runs without smd-jax. With no --model, the untrained score.

Example:
  smd export --model=model --out=exported
  python exported/scorer.py "Where is my parcel?" "My delivery has not come"
"""

import logging

from absl import flags

from launch import loading, runner
from smd_jax.errors import InputError

_log = logging.getLogger("launch.export")

_MODEL = flags.DEFINE_string("model", None, "A saved model's folder, or its name on the hub.")
_OUT = flags.DEFINE_string("out", None, "The folder to write. Required.")


def main(words: list[str]) -> None:
    runner.refuse_words(words)
    if not _OUT.value:
        raise InputError("Give --out=FOLDER, where the scorer is to be written.")

    from smd_jax.exporting import export

    export(loading.load_scorer(_MODEL.value), _OUT.value)
    _log.info("Wrote the scorer in %s. Its README.md says how to run it.", _OUT.value)


if __name__ == "__main__":
    runner.run(main)
