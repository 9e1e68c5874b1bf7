"""Finds the markup in a text, so that it can be read as the text that it shows."""

import html
import re

_INLINE = "a|abbr|b|code|del|em|font|i|ins|kbd|mark|s|small|span|strong|sub|sup|tt|u"
_BLOCKS = "blockquote|body|br|center|div|h[1-6]|hr|html|img|li|ol|p|pre|table|tbody|td|th|tr|ul"
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+))*\s*/?"""
# Only HTML's own tags count, so `List<String>` and `a<b and c>d` stay as they are.
TAG = rf"</?(?:(?P<inline>{_INLINE})|{_BLOCKS}){_ATTRIBUTES}>"
TARGET = r"\]\((?:https?://|[/#])[^()\s]{0,2000}\)"
_LINK = rf"\[(?=[^\[\]]{{1,200}}{TARGET})|{TARGET}"  # The two ends of one in Markdown.
# As the Penn Treebank's tokeniser leaves them, in many corpora.
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_ESCAPE = rf"(?P<entity>&(?:amp;)?#?\w{{2,8}};)|(?-i:{'|'.join(_BRACKETS)})"
SOFT_HYPHEN = "\u00ad"
MARKUP = re.compile(rf"{TAG}|{_ESCAPE}|(?P<link>{_LINK})", re.I)


def shown(found: re.Match[str]) -> str:
    """What a match of `MARKUP` shows. Text is often escaped twice."""
    if found["entity"]:
        return html.unescape(html.unescape(found[0]))
    return _BRACKETS.get(found[0]) or ("" if found["inline"] or found["link"] else " ")


def without_escapes(text: str) -> str:
    """With entities and spelt-out brackets as the characters that they stand for."""
    return re.sub(_ESCAPE, shown, text) if "&" in text or "B-" in text else text


def without_markup(text: str) -> str:
    return MARKUP.sub(shown, text) if _may_have_markup(text) else text


def shown_in_place(text: str) -> str:
    """The same, but soft hyphens fill the gaps, so that every other character keeps its place."""

    def filled(found: re.Match[str]) -> str:
        new = shown(found)
        return new.ljust(len(found[0]), " " if new.isspace() else SOFT_HYPHEN)

    return MARKUP.sub(filled, text) if _may_have_markup(text) else text


def _may_have_markup(text: str) -> bool:
    return "<" in text or "&" in text or "](" in text or "B-" in text
