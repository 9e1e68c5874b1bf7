"""Paragraphs from a MediaWiki dump, extracted Wikipedia text or plain text.

Every reader yields paragraphs, and an empty string where a document ends.
"""

import html
import itertools
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from baselines.corpus.lines import LONGEST_LINE, read_lines
from baselines.corpus.parallel import map_chunks
from smd_jax.base import InputError
from smd_jax.base.imports import require

_LONGEST_RECORD = 1 << 24
_DUMP = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--[^>]*-->\s*)*<mediawiki\b")
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)
_DOC_TAG = re.compile(r'<doc(?:\s.*?"|\s[^<>]*)?>|</doc>')  # A title may hold > or quotes.
_LEFTOVER_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_WIKI_LINE_MARKUP = re.compile(r"^[*#:;]+|'{2,}|^=.*=\s*$|^[|!{].*|__[A-Z]+__")


def read_paragraphs(text: IO[str], path: Path) -> Iterator[str]:
    """Picks the reader from the start of the file."""
    head = text.read(1000)
    text.seek(0)
    if _DUMP.match(head):
        return _from_dump(text, path)
    if _WEB_PAGE.match(head):
        raise InputError(f"{path} is a web page, not a corpus. Download the corpus again.")
    if re.match(r"\s*<\?xml\b", head):
        raise InputError(f"{path} is XML, but not a MediaWiki dump. Extract its text first.")
    if re.match(r'\s*\[\s*\{\s*"', head):
        raise InputError(f'{path} is a JSON array. Give JSON Lines, with a "text" on each line.')
    if re.match(r"\s*<doc[\s>]", head):
        return _from_extracted(read_lines(text, path))
    if re.match(r'\s*\{\s*"', head):
        return _from_json_lines(iter(lambda: text.readline(_LONGEST_RECORD), ""), path)
    return read_lines(text, path)


def _from_extracted(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        for tags_before, text in enumerate(_DOC_TAG.split(line)):
            if tags_before:
                yield ""
            if paragraph := html.unescape(_LEFTOVER_TAG.sub(" ", text)).strip():
                yield paragraph


def _from_json_lines(lines: Iterable[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            paragraphs = json.loads(line)["text"].split("\n")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f'{path}, line {number}: expected a JSON object with a "text", as WikiExtractor '
                f"writes with --json, of up to {_LONGEST_RECORD:,} characters."
            ) from None
        yield from _document(paragraphs)


def _document(lines: Iterable[str]) -> Iterator[str]:
    for line in filter(None, map(str.strip, lines)):
        if len(line) > LONGEST_LINE:
            yield from textwrap.wrap(line, LONGEST_LINE, break_on_hyphens=False)
        else:
            yield line
    yield ""


def _from_dump(text: IO[str], path: Path) -> Iterator[str]:
    results = map_chunks(_without_markup, _articles(text, path))
    return itertools.chain.from_iterable(paragraphs for paragraphs, _ in results)


def _articles(text: IO[str], path: Path) -> Iterator[str]:
    """The wiki text of each article. gensim's reader keeps a stub of every page, so is not used."""
    try:
        events = ElementTree.iterparse(text, events=("start", "end"))
        _, root = next(events)
        for event, page in events:
            if event == "end" and page.tag.rpartition("}")[2] == "page":
                revisions = page.findall("{*}revision/{*}text")
                is_article = page.findtext("{*}ns", "0") == "0" and page.find("{*}redirect") is None
                if is_article and revisions:
                    yield revisions[-1].text or ""
                root.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is a cut or damaged dump: {error}.") from None


def _without_markup(articles: list[str]) -> list[str]:
    wiki = require("gensim.corpora.wikicorpus", "Reading a MediaWiki dump")
    paragraphs: list[str] = []
    for article in articles:
        lines = (_WIKI_LINE_MARKUP.sub("", line) for line in wiki.filter_wiki(article).split("\n"))
        paragraphs += _document(lines)
    return paragraphs
