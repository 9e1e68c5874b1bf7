"""What is asked of `dedupe`, and the rule that follows from that and from an index's own."""

from typing import Any, NamedTuple

from smd_jax.base import InputError, StrPath, option
from smd_jax.data.text_lists import TextList
from smd_jax.matching.confidence import judge
from smd_jax.matching.prepared import Prepared, Rule
from smd_jax.matching.scorer import ListScorer
from smd_jax.reports import pages
from smd_jax.reports import review as reviews
from smd_jax.tables.layout import each_of


class Request(NamedTuple):
    """The arguments of `find_duplicates`. None is the index's own rule.

    A list that has `arrived` is added first, and the result is of its rows alone. Ids that need not
    be `lasting` count the groups from 0.
    """

    threshold: float | None = None
    neighbours: int | None = None
    guards: bool | None = None
    truth: Any = None
    review: StrPath | None = None
    report: StrPath | None = None
    confidence: float | None = None
    must_agree: Any = None
    labels: Any = None
    merge: bool = False
    arrived: TextList | None = None
    lasting: bool = True

    def check(self, scorer: ListScorer) -> None:
        scorer.check(self.threshold, neighbours=self.neighbours)
        judge.check(self.confidence)
        if self.confidence is not None and self.threshold is not None:
            raise InputError(f"Give {option('confidence')} or {option('threshold')}, but not both.")
        reviews.check_path(self.review)
        if self.report is not None:
            pages.check_path(self.report)


def rule_for(request: Request, prepared: Prepared, scorer: ListScorer) -> tuple[Rule, bool]:
    """The rule that is asked for, and whether that is another than the list's own."""
    rule, arrived = prepared.rule, request.arrived
    asked: Any = {x: getattr(request, x) for x in ("threshold", "confidence", "guards")}
    asked["must_agree"] = list(map(str, each_of(request.must_agree))) or None
    own = rule._replace(threshold=None) if rule.strict else rule
    given = {name: x for name, x in asked.items() if x not in (None, getattr(own, name))}
    if given and arrived and prepared.groups.settled.any():
        made = [option(x, getattr(own, x)) for x in asked if getattr(own, x) != getattr(Rule(), x)]
        raise InputError(
            f"The index was grouped with {' and '.join(made) or 'the default rule'}. Give the "
            "same, or make a new one."
        )
    if given.keys() & {"threshold", "confidence"} or (rule.strict and "guards" in given):
        rule = rule._replace(threshold=None, confidence=None, strict=False)
    rule = rule._replace(**given)
    if rule.threshold is None and rule.confidence is None:
        # With one column and no labels, nothing can excuse a difference, and the score is quicker.
        columns = len(arrived.fields if arrived else rule.columns or ())
        strict = scorer.pretrained and rule.guards and (columns > 1 or request.labels is not None)
        rule = rule._replace(threshold=scorer.default_threshold(), strict=strict)
    return rule, bool(given)
