import bz2
import gzip
import json
import lzma
import math
import tracemalloc

import pytest

from baselines.corpus import parallel
from baselines.corpus.corpus import corpus_of, open_corpus
from baselines.corpus.counts import WordCounts
from baselines.idf import Idf
from smd_jax.base.errors import InputError

PLAIN = "Café au lait is hot.\nTea & milk is not.\n\nA second document.\n"
DOCUMENTS = ["Café au lait is hot.\nTea & milk is not.", "A second document."]
EXTRACTED = (
    '<doc id="1" title="A > B">\nCafé au <br>lait is hot.\n\nTea &amp; milk is not.\n</doc>\n'
    '<doc id="2">\nA second document.\n</doc>\n'
)
DUMP = """<?xml version="1.0"?>
<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">
<page><ns>0</ns><revision><text>{{Infobox|a=b}}'''Café''' au [[milk|lait]] is hot.
== Heading ==
* Tea &amp;amp; [[milk]] is not.&lt;ref&gt;A source&lt;/ref&gt;</text></revision></page>
<page><ns>1</ns><revision><text>Talk about it.</text></revision></page>
<page><ns>0</ns><redirect title="Tea"/><revision><text>#REDIRECT [[Tea]]</text></revision></page>
<page><ns>0</ns><revision><text>A second document.</text></revision></page>
</mediawiki>"""
FORMS = {
    "plain": PLAIN.encode(),
    "bom and crlf": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "cp1252": PLAIN.encode("cp1252"),
    "gzip": gzip.compress(PLAIN.encode()),
    "xz": lzma.compress(PLAIN.encode()),
    "extracted": EXTRACTED.encode("utf-8-sig"),
    "json lines": "\n".join(json.dumps({"text": text}) for text in DOCUMENTS).encode(),
    "dump": bz2.compress(DUMP.encode()),
}


def documents(path):
    with open_corpus(path) as corpus:
        return [d.strip() for d in corpus.file.read_text("utf-8").split("\n\n") if d.strip()]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_documents(tmp_path, form):
    if form == "dump":
        pytest.importorskip("gensim")
    (tmp_path / "corpus").write_bytes(FORMS[form])
    assert documents(tmp_path / "corpus") == DOCUMENTS


def test_a_folder_is_read_in_order_without_hidden_files(tmp_path):
    (tmp_path / "AA").mkdir()
    for name, text in {"AA/wiki_01": "two", "AA/wiki_00": "one", ".DS_Store": "\0"}.items():
        (tmp_path / name).write_text(text)
    assert documents(tmp_path) == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n\n", "holds no text"),
        (FORMS["gzip"][:-12], "cut or damaged"),
        (FORMS["dump"][:-12], "cut or damaged"),
        (DUMP[:200].encode(), "damaged dump.*line 5"),
        (b"<!DOCTYPE html><p>Sign in</p>", "web page"),
        (b'{"text": "a"}\n{"title": "b"}\n', "line 2"),
        (bytes(range(256)) * 20, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_corpora_are_named(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.*{message}"):
        documents(tmp_path / "bad")


def test_one_huge_line_is_cut_between_words(tmp_path):
    words = [f"word{i}" for i in range(30_000)]
    (tmp_path / "line").write_text(" ".join(words))
    [document] = documents(tmp_path / "line")
    assert document.split() == words
    assert max(len(line.split()) for line in document.split("\n")) < 10_000


def test_memory_does_not_grow_with_the_corpus(monkeypatch):
    monkeypatch.setattr(parallel, "_CHUNK_CHARACTERS", 2000)
    monkeypatch.setattr(parallel.joblib, "cpu_count", lambda: 1)

    def peak(paragraphs):
        tracemalloc.start()
        with corpus_of(("the cat sat on the mat" for _ in range(paragraphs)), "cats") as corpus:
            Idf.count(corpus)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(20_000) < peak(5000) + 400_000  # Holding the lines would take a million more.


def test_several_cores_keep_the_order(monkeypatch):
    monkeypatch.setattr(parallel, "_CHUNK_CHARACTERS", 10)
    monkeypatch.setattr(parallel.joblib, "cpu_count", lambda: 2)
    texts = [str(i) for i in range(100)]
    assert [text for chunk, _ in parallel.map_chunks(list, texts) for text in chunk] == texts


def test_counts_forget_rare_words_but_not_common_ones():
    counter = WordCounts(limit=10)
    for i in range(100):
        counter.add({"common": 2, f"rare{i}": 1})
    assert len(counter.commonest()) <= 10
    assert counter.commonest(at_least=2) == {"common": 200}


def test_idf_counts_paragraphs(tmp_path):
    with corpus_of(["Cat, cat and dog.", "A dog!", "", "A bird."], "pets") as corpus:
        Idf.count(corpus).save(tmp_path / "idf")
    weights = Idf.load(tmp_path / "idf").weights(["cat", "dog", "fish"])
    assert weights == pytest.approx([math.log(4 / 2), math.log(4 / 3), math.log(4)])


def test_a_real_dump_loses_its_markup(shared):
    pytest.importorskip("gensim")
    articles = documents(shared / "data/wikipedia/enwiki-shortened.xml.bz2")
    assert articles[0].startswith("Anarchism is a political philosophy that advocates")
    assert not any("[[" in article or "#REDIRECT" in article for article in articles)
