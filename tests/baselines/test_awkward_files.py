import json
import tarfile

import pytest

from baselines.corpus.corpus import open_corpus
from baselines.preparation import prepare
from baselines.stopwords import load_stopwords
from smd_jax.base.errors import InputError


def paragraphs(file, text=None):
    if text is not None:
        file.write_text(text)
    with open_corpus(file) as corpus:
        return [line for line in corpus.file.read_text().split("\n") if line]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n {"text": "One two."}]', "JSON array"),
        ('<?xml version="1.0"?>\n<feed></feed>', "not a MediaWiki dump"),
        ("%PDF-1.4\n1 0 obj", "PDF"),
    ],
)
def test_other_formats_do_not_pass_for_plain_text(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        paragraphs(tmp_path / "corpus", text)


def test_an_archive_does_not_pass_for_plain_text(tmp_path, corpus_file):
    with tarfile.open(tmp_path / "texts.tar.gz", "w:gz") as archive:
        archive.add(corpus_file)
    with pytest.raises(InputError, match="Unpack it"):
        paragraphs(tmp_path / "texts.tar.gz")


def test_text_on_the_line_of_its_doc_tags_is_kept(tmp_path):
    text = '<doc id="1">One.</doc>\n<doc id="2">\nTwo.\n</doc>\n'
    assert paragraphs(tmp_path / "corpus", text) == ["One.", "Two."]


def test_a_long_line_of_a_record_is_split(tmp_path):
    found = paragraphs(tmp_path / "corpus", json.dumps({"text": "word " * 9000}))
    assert max(map(len, found)) <= 20_000 and " ".join(found).split() == ["word"] * 9000


def test_a_small_corpus_draws_a_warning(tmp_path, corpus_file, small_settings, caplog):
    list(prepare(corpus_file, tmp_path, ["idf"], "builtin", *small_settings))
    assert "under a million tokens" in caplog.text


@pytest.mark.parametrize("text", ["#My words\nthe\nof", "// mine\nthe\n#of", "the|of"])
def test_stop_list_comments_and_bars(tmp_path, text):
    (tmp_path / "stop.txt").write_text(text)
    assert load_stopwords(tmp_path / "stop.txt").words == {"the", "of"}
