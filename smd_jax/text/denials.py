"""Negations that are part of a word, in Turkish, Japanese and Korean.

Each is read as the word without it, and then as `NOT`. Otherwise `gelmedi` would pass for
`geldi` with a typo.
"""

import re
from collections.abc import Callable

NOT = "¬"  # It is read as the English word.

# Some adjectives, and the phrases for `must`, `may` and `would you`, only end like a negation.
IN_JAPANESE = re.compile(
    r"((?<![少危汚切幼])(?<!しか|しれ|すみ|すい|違い|がい|なら|なり|いけ|くれ)(?<!訳あり|もらえ|ただけ)"
    r"(?:ません(?!か)|なかっ|なく(?=て(?![はも])|な)|ない))"
)
# After a verb's stem: `-me`, with any `-e` of ability before it, and then a tense or a mood.
_TENSES = (
    r"d[ıi](?:[mnk]|n[ıi]z|l[ae]r|[ğy]\w*)?|(?:m[ıi]ş|m[ae]l[ıi]|y[ae]c[ae][kğ])\w*|s[ıi]n"
    r"|y[ıi][nmz]|y[ae]l[ıi]m|y[ae]n|z(?:[sdlm]\w+)?"
)
_IN_TURKISH = re.compile(
    rf"([^\W\d]{{2,}}?)(?:y?[ae])??m(?:[ıiuü](?=yor)|[ae](?=(?:{_TENSES})$))(.*)"
)
IN_ASCII = re.compile("m[iu]yor|m[ae][dmsyzl]|yok")  # Such a word has no negation without these.
_HARD = str.maketrans("d", "t")  # `Gidemem` is from `gitmek`.
_VOWELS, _BACK, _HIGH = "aıoueiöü", "aıou", dict(zip("aıoueiöü", "ııuuiiüü", strict=True))
_IN_KOREAN = re.compile("않|없(?!애)|못(?=[하해했한합할함])|아니(?![면요])|아[닙닌님냐녜닐]")
# What to take out of a text, so that it no longer denies.
WITHIN_WORDS = re.compile(
    rf"{IN_JAPANESE.pattern}|(?:{_IN_KOREAN.pattern})[\uac00-\ud7a3]*"
    rf"|(?<=\w\w)m(?:(?=[ıiuü]yor)|[ae](?=(?:{_TENSES})\b))"
)


def apart(word: str, is_listed: Callable[[str], bool]) -> list[tuple[str, str]]:
    """The words to read for this one, each with the part of it that it stands for.

    A Turkish verb is known by a form of it that `is_listed`.
    """
    affirmed, cut = "", 0
    if found := _IN_KOREAN.search(word):
        before, after = word[: found.start()], word[found.end() :]
        affirmed, cut = (
            before + {"없": f"있{after}", "못": after}.get(found[0], ""),
            len(before) or 1,
        )
    elif word in ("yok", "yoktu", "yoktur"):
        affirmed, cut = "var", 2
    elif (found := _IN_TURKISH.fullmatch(word)) and (verb := _affirmed(found, is_listed)):
        affirmed, cut = verb, found.end(1)
    elif not word.startswith("değil"):
        return [(word, word)]
    return [(affirmed, word[:cut]), (NOT, word[cut:])] if affirmed and word[cut:] else [(NOT, word)]


def _affirmed(found: re.Match[str], is_listed: Callable[[str], bool]) -> str | None:
    """The same tense without the negation or, if that is not listed, another form of the verb."""
    stem, ending = found.groups()
    for root in stem, stem + found[0][len(stem)], stem[:-1] + stem[-1].translate(_HARD):
        vowel = next((x for x in reversed(root) if x in _VOWELS), "e")
        low, going = "a" if vowel in _BACK else "e", root.rstrip(_VOWELS) + _HIGH[vowel]
        if known := next(filter(is_listed, [f"{root}m{low}k", f"{going}yor", f"{going}yorum"]), ""):
            forms = root + ending, root + ending.removeprefix("y"), going + ending
            return next(filter(is_listed, forms), known)
    return None
