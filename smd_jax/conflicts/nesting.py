"""Where indentation alone makes another text: in Python, YAML and the like."""


def renested(left: str, right: str) -> tuple[str, str] | None:
    """A line of both texts that lies in another block, as each indents it.

    A text with no blocks is taken to have lost its indentation, as a pasted copy often has.
    """
    if "\n" not in left or "\n" not in right:
        return None
    ours, theirs = _blocks(left), _blocks(right)
    if all(any(depth for depth, _ in side.values()) for side in (ours, theirs)):
        for key, (depth, line) in ours.items():
            if key in theirs and theirs[key][0] != depth:
                return line, theirs[key][1]
    return None


def _blocks(text: str) -> dict[tuple[str, str], tuple[int, str]]:
    """How many blocks hold each line, and that line, by its words and those of the line above.

    A line that ends in a colon opens a block, which lasts while the lines are indented further.
    """
    found, opened, above = dict[tuple[str, str], tuple[int, str]](), list[int](), ""
    for line in filter(str.strip, text.expandtabs().splitlines()):
        indent, words = len(line) - len(line.lstrip()), " ".join(line.split())
        opened = [x for x in opened if x < indent]
        found.setdefault((above, words), (len(opened), line.rstrip()))
        opened, above = opened + [indent] * words.endswith(":"), words
    return found
