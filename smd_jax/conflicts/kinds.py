"""A conflict, and the kinds of item and of conflict."""

from typing import NamedTuple

# Of items, and of their conflicts. A name has a capital that is not just a sentence's first. A code
# is letters that are no word, as in `14A`. A mark counts only against another mark: it is markup,
# or a sign that may be either punctuation or arithmetic.
WORD, NAME, CODE, NUMBER = "word", "name", "code", "number"
SYMBOL, ADDRESS, MARK = "symbol", "address", "mark"
# Of conflicts alone. docs/scores.md has examples.
NEGATION, OPPOSITE, GRAMMAR, WORDING = "negation", "opposite", "grammar", "wording"
UNIT, ORDER, CASE, FIELD, PASSAGE = "unit", "order", "case", "field", "passage"
MOVED = "moved"


class Conflict(NamedTuple):
    """A difference between two texts that nothing accounts for.

    Attributes:
        kind: Such as `number`, `name` or `negation`.
        left, right: What each text has there. One may be empty.
        field: In a record, the position of its column among those that were chosen, from 0.
    """

    kind: str
    left: str
    right: str
    field: int | None = None
