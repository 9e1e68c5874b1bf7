"""Show which words of one text moved to which of the other, and which words made the score.

With no --model, explain the pretrained model's score.

Examples:
  smd explain "Where is my parcel?" "My package has not arrived"
  smd explain --model=model "Where is my parcel?" "My package has not arrived" --out=why.html
"""

import json

from absl import flags

from launch import loading, runner
from smd_jax.base import InputError

_MODEL = flags.DEFINE_string(
    "model",
    None,
    "One of our models or a published cross-encoder, as a folder or hub name, or mover.",
)
_OUT = flags.DEFINE_string(
    "out", None, "Also write a page with a heat map (.html), JSON (.json) or this view (.txt)."
)
_JSON = flags.DEFINE_bool("json", False, "Print the explanation as one JSON object.")


def main(words: list[str]) -> None:
    if len(words) != 2:
        raise InputError("Give two texts, each in quotes.")

    from smd_jax.explaining import explanation

    if _OUT.value is not None:
        explanation.output_format(_OUT.value)

    from smd_jax.explaining import explain

    result = explain(loading.load_scorer(_MODEL.value), *words)
    if _OUT.value is not None:
        result.save(_OUT.value)
    print(json.dumps(result.to_json()) if _JSON.value else result)


if __name__ == "__main__":
    runner.run(main)
