"""What every encoder offers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import numpy as np
from jaxtyping import Float

from smd_jax.batching.encoded import EncodedPairs
from smd_jax.models.settings import Settings
from smd_jax.text.encoding import TextReader

Params = dict[str, Any]
PARTS = ("embedding", "encoder")  # The parameters that an encoder owns.
# From some texts to a vector for each. It warns of those that the model cannot read.
Embed = Callable[[Sequence[str]], Float[np.ndarray, "texts width"]]


class Origin(NamedTuple):
    """What a model card says of the pretrained weights. `setting` is the one that chose them."""

    setting: str
    name: str
    english: bool
    on_hub: bool = False
    pretrained: bool = False  # Whether they come from `smd pretrain`, whose sources need credit.


class Encoder(Protocol):
    """A tokeniser, and the way from its tokens to their states. The weights are passed in.

    Attributes:
        shape: What the Flax layers are built from and the model folder records, if there are any.
        head: The `Head` that a published model puts on its states, if it is one.
        int8: Whether it scores with products of bytes.
        builtin: Whether it is the built-in vectors, for which our default thresholds were chosen.
        costly: Whether states take much longer to compute than to compare. They are then kept
            between epochs, and are computed in batches with less padding.
        slow_parts: The parameters that train at `encoder_learning_rate`.
        pairs_at_once: How many pairs to tokenise ahead while scoring.
    """

    shape: Any
    head: Any
    int8: bool
    builtin: bool
    costly: bool
    slow_parts: tuple[str, ...]
    pairs_at_once: int

    @property
    def texts_at_once(self) -> int:
        """How many texts to give the `embedder` of one that is `costly`."""

    def seconds(self, tokens: float) -> float:
        """About how long one core takes to score pairs that have so many tokens in all."""

    def reader(self, max_tokens: int) -> TextReader:
        """Its tokeniser, set to cut texts at this length or at the encoder's own limit."""

    def words(self, params: Params, pairs: EncodedPairs) -> EncodedPairs:
        """The same pairs with a token for each whole word, if it can join a word's pieces."""

    def in_int8(self) -> "Encoder":
        """One that scores with products of bytes or, with a warning, itself."""

    def with_states(
        self, module: nn.Module, params: Params, pairs: EncodedPairs, *, lower: bool = False
    ) -> EncodedPairs:
        """The same pairs with their `states` or `vectors`, computed without padding.

        They are the final ones or, with `lower`, those below the fine-tuned layers.
        """

    def embedder(self, module: nn.Module, params: Params, reader: TextReader) -> Embed:
        """A function that gives each text one vector, by which to search for its neighbours."""

    def trains(self, path: tuple[str, ...], settings: Settings) -> bool:
        """Whether this parameter, which is one of its `PARTS`, is fine-tuned."""

    def origin(self, settings: Settings) -> Origin:
        """Where its weights came from."""
