"""An explanation as plain text."""

from smd_jax.explaining import side_by_side, wording
from smd_jax.explaining.alignment import Alignment, Word
from smd_jax.explaining.wording import SIDES, visible
from smd_jax.tables.display import aligned

_LINKS, _UNMATCHED, _STRONGEST, _PASSAGES = 30, 20, 5, 12
_WORD_WIDTH, _TEXT_WIDTH = 24, 300


def view(explanation: Alignment) -> str:
    label = "" if explanation.label is None else f", label {visible(str(explanation.label))}"
    head = [f"Score {explanation.score:.4f}{label}"]
    for side, text in zip(SIDES, explanation.texts, strict=True):
        head.append(f"{side + ':':<7}{visible(text, _TEXT_WIDTH)}".rstrip())
    head += wording.notes(explanation)
    if explanation.bias is not None:
        head.append(wording.sum_of_parts(explanation))
    conflicts = [f"  {line}" for line in wording.conflicts(explanation.conflicts)]
    head += ["", f"{wording.KEPT_APART}:", *conflicts] if conflicts else []
    if explanation.kind == "passages":
        rows = side_by_side.rows(explanation.left, explanation.right)
        parts = [head, side_by_side.lines(rows, _PASSAGES)]
    else:
        parts = [head, _links(explanation), _unmatched(explanation), _strongest(explanation)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _links(explanation: Alignment) -> list[str]:
    links, flow = wording.heaviest_links(explanation, _LINKS), explanation.kind == "flow"
    if not links:
        return []
    rows = [["left", "", "right", *(["flow", "cosine"] if flow else ["adds"])]]
    for left, right in links:
        there, back = left.partner == right.index, right.partner == left.index
        arrow = f"{'<' if back else ' '}-{'>' if there else ' '}"
        amount = wording.amount(explanation, explanation.matrix[left.index, right.index])
        cosine = [f"{(left if there else right).cosine:.2f}"] if flow else []
        rows.append([_spelt(left), arrow, _spelt(right), amount, *cosine])
    rest = len(explanation.links) - len(links)
    more = [f"... and {rest:,} lighter links, which the JSON lists."] if rest else []
    return aligned(rows, range(3)) + more


def _unmatched(explanation: Alignment) -> list[str]:
    lines, unmatched = [], explanation.unmatched
    for side, name in enumerate(SIDES):
        if words := [_spelt(word) for word in unmatched if word.side == side]:
            rest = f"  ... and {len(words) - _UNMATCHED:,} more" if words[_UNMATCHED:] else ""
            lines.append(f"No partner, {name + ':':<7}{'  '.join(words[:_UNMATCHED])}{rest}")
    return lines


def _strongest(explanation: Alignment) -> list[str]:
    rows = []
    for sign in wording.directions(explanation):
        if words := wording.strongest(explanation, sign, _STRONGEST):
            rows.append([f"{'raise' if sign > 0 else 'lower'} it most", "text", "effect"])
            rows += [[f"  {_spelt(w)}", SIDES[w.side], f"{w.effect:+.3f}"] for w in words]
    about = f"What words add to the {visible(explanation.output_name)}, roughly:"
    return [about, *aligned(rows, range(2))] if rows else []


def _spelt(word: Word) -> str:
    return visible(word.text, _WORD_WIDTH)
