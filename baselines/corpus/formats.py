"""Paragraphs from a MediaWiki dump, extracted Wikipedia text or plain text.

Every reader yields paragraphs, and an empty string where a document ends.
"""

import html
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from baselines.corpus.lines import read_lines
from baselines.corpus.parallel import map_chunks
from baselines.optional import require
from smd_jax.errors import InputError

_DUMP = re.compile(r"\s*(<\?xml[^>]*>\s*)?<mediawiki\b")
_WEB_PAGE = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)
_DOC_TAG = re.compile(r"<doc(\s[^\n]*)?>$|</doc>$")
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
    if re.match(r"\s*<doc[\s>]", head):
        return _from_extracted(read_lines(text, path))
    if re.match(r'\s*\{\s*"', head):
        return _from_json_lines(text, path)
    return read_lines(text, path)


def _from_extracted(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if _DOC_TAG.match(line):
            yield ""
        elif paragraph := html.unescape(_LEFTOVER_TAG.sub(" ", line)).strip():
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
                "writes with --json."
            ) from None
        yield from filter(None, map(str.strip, paragraphs))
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
    paragraphs = []
    for article in articles:
        lines = (_WIKI_LINE_MARKUP.sub("", line) for line in wiki.filter_wiki(article).split("\n"))
        paragraphs += [*filter(None, map(str.strip, lines)), ""]
    return paragraphs
