"""Word boundaries, for each kind of tokeniser that an encoder may have."""

import pytest
import tokenizers
from tokenizers import processors

from smd_jax.text.encoding import Reading, TextReader
from smd_jax.text.subwords import SubwordTokenizer

KINDS = {
    "BERT": tokenizers.BertWordPieceTokenizer,
    "RoBERTa": tokenizers.ByteLevelBPETokenizer,
    "XLM-R": tokenizers.SentencePieceUnigramTokenizer,
}


@pytest.fixture(scope="module", params=KINDS)
def tokenizer(request, sample, tmp_path_factory):
    made, file = KINDS[request.param](), tmp_path_factory.mktemp("pieces") / "tokenizer.json"
    special = ["<s>", "</s>", "[UNK]"]
    unknown = {"unk_token": "[UNK]"} if request.param == "XLM-R" else {}
    texts = [left for left, _ in sample.train.texts]
    made.train_from_iterator(texts, 2000, special_tokens=special, show_progress=False, **unknown)
    made.post_processor = processors.RobertaProcessing(("</s>", 1), ("<s>", 0))
    made.save(str(file))
    return SubwordTokenizer(file)


def words(tokenizer, text, **reading):
    texts = TextReader(tokenizer, 99, contextual=True, reading=Reading(**reading)).encode([text])
    return set(texts.words[1:-1].tolist())


def test_a_word_is_the_same_wherever_it_stands(tokenizer):
    assert words(tokenizer, "dogs chase cats") == words(tokenizer, "cats chase dogs")
    assert len(words(tokenizer, "dogs chase cats")) == 3
    assert words(tokenizer, "cats") < words(tokenizer, "dogs,cats.")
    assert not words(tokenizer, "cats") & words(tokenizer, "cast")


def test_an_unknown_script_draws_a_warning(tokenizer, caplog):
    words(tokenizer, "Where is my parcel?")
    assert not caplog.text
    words(tokenizer, "我的包裹在哪里")
    assert "knows few of the words" in caplog.text
