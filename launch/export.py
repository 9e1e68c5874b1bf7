"""Write a model as a scorer that runs without smd-jax. With no --model, the pretrained one.

Example:
  smd export --model=model --out=exported
  python exported/scorer.py "Where is my parcel?" "My delivery has not come"
"""

import json
import logging

from absl import flags

from launch import loading, runner
from smd_jax.base import InputError

_log = logging.getLogger("launch.export")

_MODEL = flags.DEFINE_string("model", None, loading.MODEL_HELP)
_OUT = flags.DEFINE_string("out", None, "The folder to write. Required.")
_JSON = flags.DEFINE_bool(
    "json", False, "Print the folder, its platforms and its files' sizes as JSON."
)


def main() -> None:
    if not _OUT.value:
        raise InputError("Give --out=FOLDER, where the scorer is to be written.")

    from smd_jax.saving.exporting import export
    from smd_jax.storage.folders import read_manifest

    export(loading.load_scorer(_MODEL.value), _OUT.value)
    if _JSON.value:
        manifest = read_manifest(_OUT.value)
        shown = {key: manifest[key] for key in ("version", "jax", "platforms", "files")}
        print(json.dumps({"out": _OUT.value, **shown}))
    _log.info("Wrote the scorer in %s. Its README.md says how to run it.", _OUT.value)


if __name__ == "__main__":
    runner.run(main)
