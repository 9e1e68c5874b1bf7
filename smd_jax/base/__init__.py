"""What every layer uses: the error for bad input, two common types, progress bars and imports."""

import os
from collections.abc import Sequence

from smd_jax.base.errors import InputError as InputError
from smd_jax.base.errors import option as option

StrPath = str | os.PathLike[str]
TextPairs = Sequence[tuple[str, str]]
