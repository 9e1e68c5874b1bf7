"""An explanation as HTML."""

import base64
import io

import numpy as np

from smd_jax.explaining import markup, side_by_side, wording
from smd_jax.explaining.alignment import Alignment, Word
from smd_jax.explaining.markup import colour, isolated, text
from smd_jax.explaining.wording import SIDES

# Past these many words, a list of links replaces the lines, and a picture the table of cells.
_MOST_FOR_RIBBONS, _MOST_FOR_CELLS = 45, 70
_LINKS, _STRONGEST, _WORD_WIDTH, _TEXT_WIDTH = 15, 6, 18, 2000
_ROW_HEIGHT = 24  # As in the styles.
_MOST_PIXELS, _MOST_PASSAGES = 200, 2000

LEGEND = (
    f'<span class="word" style="background:{colour(0.4)}">raises</span> or '
    f'<span class="word" style="background:{colour(-0.4)}">lowers</span> the {{}}; '
    '<span class="alone">no partner</span>'
)


def view(explanation: Alignment) -> str:
    label, name = explanation.label, text(explanation.output_name)
    head = f'<p><span class="big">{explanation.score:.4f}</span> <span class="soft">score</span>'
    if label is not None:
        head += f' &ensp;<span class="big">{isolated(label)}</span> <span class="soft">label</span>'
    conflicts = text("; ".join(wording.conflicts(explanation.conflicts)))
    conflicts = conflicts and f'<p class="note">{wording.KEPT_APART}: {conflicts}.</p>'
    if explanation.kind == "passages":
        return f"{head}</p>{conflicts}{passages(explanation, _MOST_PASSAGES)}"
    legend = f'<p class="soft">{LEGEND.format(name)}</p>'
    parts = [head, "</p>", passages(explanation), legend, conflicts]
    if explanation.bias is not None:
        parts.append(f"<p>{text(wording.sum_of_parts(explanation))}</p>")
    if not explanation.matrix.size:
        return "".join(parts)

    if explanation.kind == "flow":
        lowers = f"It is orange if the two words lower the {name}."
        links = "Which words moved where", f"A thicker line carries more mass. {lowers}"
        cells = f"The share of all mass that moved between two words. {lowers}"
    else:
        links = "Which words go together", "The pairs that stand out in both their row and column."
        cells = f"What each pair of words adds to the {name}: blue above 0, orange below."
    if _size(explanation) > _MOST_FOR_RIBBONS:
        links = links[0], f"The heaviest of {len(explanation.links):,} links."
    if _size(explanation) > _MOST_FOR_CELLS:
        cells += " The left text runs down, and the right text across."
    heat_map = markup.section("Heat map", cells, _heat_map(explanation), "grows")
    strongest = [_strongest(explanation, sign) for sign in wording.directions(explanation)]
    parts.append(markup.panels(markup.section(*links, alignment(explanation)), heat_map))
    return "".join(parts) + markup.panels(*strongest)


def passages(explanation: Alignment, most: int = 10) -> str:
    """Both texts, with each word tinted by its effect. Of long ones, the `most` changes."""
    if explanation.kind == "passages":
        return side_by_side.page(side_by_side.rows(explanation.left, explanation.right), most)
    largest, alone = _largest_effect(explanation), set(explanation.unmatched)
    lines = []
    for side, words in enumerate((explanation.left, explanation.right)):
        written, pieces, end = explanation.texts[side], [], 0
        for word in words:
            pieces.append(
                f'{text(written[end : word.start])}<span class="word{" alone" * (word in alone)}" '
                f'style="background:{colour(word.effect / largest, 0.45)}" '
                f'title="{word.effect:+.3f}">{text(word.text)}</span>'
            )
            end = word.end
        if rest := written[end:].rstrip():
            pieces.append(f'<span class="soft">{text(rest, _TEXT_WIDTH)}</span>')
        lines.append(passage(side, "".join(pieces)))
    notes = (f'<p class="note">{note}</p>' for note in wording.notes(explanation))
    return "".join([*lines, *notes])


def passage(side: int, content: str) -> str:
    name = f'<span class="soft">{SIDES[side]}</span>'
    return f'<div class="passage">{name}<div dir="auto">{content}</div></div>'


def alignment(explanation: Alignment) -> str:
    """The texts as two columns, with a line for each link."""
    size, links = _size(explanation), explanation.links
    if explanation.kind == "passages":
        return ""
    if size > _MOST_FOR_RIBBONS:
        return _link_table(explanation)
    signed = _signed(explanation)
    values = [signed[left.index, right.index] for left, right in links]
    largest = max(map(abs, values), default=0) or 1
    sides, alone = (explanation.left, explanation.right), set(explanation.unmatched)

    def height(word: Word) -> float:
        return _ROW_HEIGHT * (word.index + 0.5 + (size - len(sides[word.side])) / 2)

    def line(left: Word, right: Word, value: float) -> str:
        start, end, weight = height(left), height(right), abs(value) / largest
        return (
            f'<path d="M0 {start:g}C50 {start:g} 50 {end:g} 100 {end:g}" '
            f'style="stroke:{colour(1 if value >= 0 else -1, 0.45 + 0.35 * weight)}" '
            f'stroke-width="{1 + 7 * weight:.1f}">'
            f"<title>{_about(explanation, left, right)}</title></path>"
        )

    columns = [
        "".join(f'<div class="{"alone" * (w in alone)}">{isolated(w.text)}</div>' for w in words)
        for words in sides
    ]
    lines = "".join(line(*link, value) for link, value in zip(links, values, strict=True))
    tall = size * _ROW_HEIGHT
    return (
        f'<div class="ribbons"><div>{columns[0]}</div><svg viewBox="0 0 100 {tall}" '
        f'style="height:{tall}px" preserveAspectRatio="none" role="img" '
        f'aria-label="Lines between partners">{lines}</svg><div>{columns[1]}</div></div>'
    )


def _signed(explanation: Alignment) -> np.ndarray:
    """The matrix, with a flow made negative where its two words together lower the output."""
    if explanation.kind != "flow":
        return explanation.matrix
    effects = ([word.effect for word in side] for side in (explanation.left, explanation.right))
    lowers = np.add.outer(*effects) < 0
    for clash in explanation.clashes:
        lowers[clash] = True
    return np.where(lowers, -1, 1) * explanation.matrix


def _link_table(explanation: Alignment) -> str:
    rows = "".join(
        f"<tr><td>{_spelt(left)}</td><td>{_spelt(right)}</td><td class='number'>"
        f"{wording.amount(explanation, explanation.matrix[left.index, right.index])}</td></tr>"
        for left, right in wording.heaviest_links(explanation, _LINKS)
    )
    amount = "flow" if explanation.kind == "flow" else "adds"
    head = f'<tr><th>left</th><th>right</th><th class="number">{amount}</th></tr>'
    return f'<table class="rows">{head}{rows}</table>'


def _heat_map(explanation: Alignment) -> str:
    shades = _signed(explanation) / (np.abs(explanation.matrix).max() or 1)
    if explanation.kind == "flow":
        shades = np.sign(shades) * np.sqrt(np.abs(shades))  # Or only the heaviest words would show.
    if _size(explanation) > _MOST_FOR_CELLS:
        return _picture(shades)

    def cell(left: Word, right: Word) -> str:
        shade = shades[left.index, right.index]
        if abs(shade) < 0.02:
            return "<td></td>"
        about = _about(explanation, left, right)
        return f'<td style="background:{colour(shade)}" title="{about}"></td>'

    head = "".join(f'<th scope="col">{_spelt(word)}</th>' for word in explanation.right)
    rows = "".join(
        f'<tr><th scope="row">{_spelt(left)}</th>'
        f"{''.join(cell(left, right) for right in explanation.right)}</tr>"
        for left in explanation.left
    )
    table = f'<table class="heat"><thead><tr><th></th>{head}</tr></thead>{rows}</table>'
    return f'<div class="scroll">{table}</div>'


def _picture(shades: np.ndarray) -> str:
    """Each pixel shows the strongest cell of its block, so that thin lines survive."""
    from matplotlib.image import imsave

    highest, lowest = shades, shades
    for axis, length in enumerate(shades.shape):
        starts = np.arange(0, length, -(-length // _MOST_PIXELS))
        highest = np.maximum.reduceat(highest, starts, axis)
        lowest = np.minimum.reduceat(lowest, starts, axis)
    hues = np.where((highest >= -lowest)[..., None], markup.BLUE, markup.ORANGE)
    pixels = np.dstack([hues, 255 * np.maximum(highest, -lowest)]).astype(np.uint8)
    file = io.BytesIO()
    imsave(file, pixels, format="png", metadata={"Software": None})  # type: ignore[dict-item]
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return f'<img alt="The heat map of all pairs of words" src="{source}">'


def _strongest(explanation: Alignment, sign: int) -> str:
    largest = _largest_effect(explanation)
    rows = "".join(
        f'<tr><td>{_spelt(word)} <span class="soft">{SIDES[word.side]}</span></td>'
        f'<td style="width:35%"><div class="bar" style="background:{colour(sign, 0.8)};'
        f'width:{abs(word.effect) / largest:.0%}"></div></td>'
        f'<td class="number" style="width:4.5em">{word.effect:+.3f}</td></tr>'
        for word in wording.strongest(explanation, sign, _STRONGEST)
    )
    verb, change = ("raise", "fall") if sign > 0 else ("lower", "rise")
    return markup.section(
        f"Words that {verb} it most",
        f"Roughly how far the {text(explanation.output_name)} would {change} without each.",
        f'<table class="rows">{rows}</table>' if rows else "<p>None.</p>",
    )


def _about(explanation: Alignment, left: Word, right: Word) -> str:
    amount = wording.amount(explanation, explanation.matrix[left.index, right.index])
    return f"{text(left.text, _WORD_WIDTH)} – {text(right.text, _WORD_WIDTH)}: {amount}"


def _spelt(word: Word) -> str:
    return isolated(word.text, _WORD_WIDTH)


def _size(explanation: Alignment) -> int:
    return max(explanation.matrix.shape)


def _largest_effect(explanation: Alignment) -> float:
    return max([1e-3, *(abs(word.effect) for word in explanation.ranking)])
