"""Pipes, the other columns of a row, and the limits."""

import gzip
import io
import json

import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import Layout, iter_pairs, iter_split, load_split, read_pairs
from smd_jax.data.datasets import read_list
from smd_jax.data.overlap import count_in_fingerprint, fingerprint
from smd_jax.tables.writing import write_table

PLAIN = "a dog runs home\ta cat sleeps\n" * 8000
START = "text1\ttext2\n" + PLAIN


@pytest.fixture
def pipe(monkeypatch):
    def pipe(content):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream := io.BytesIO(content)))
        return stream

    return pipe


@pytest.mark.parametrize(
    "line", ['a "b" c\té f\n', '"a, b",é f\n', '{"text1": "a b", "text2": "é f"}\n']
)
def test_a_pipe_gives_pairs_long_before_it_ends(pipe, line):
    stream = pipe(line.encode() * 200_000)
    assert next(iter_pairs("-", Layout(header=False), 100)).texts[99][1] == "é f"
    assert stream.tell() < 300_000


@pytest.mark.parametrize(
    ("content", "last"),
    [
        ((START + "Größe\tcafé\n").encode("cp1252"), ("Größe", "café")),
        ((START + "Größe\t猫\n").encode("utf-16"), ("Größe", "猫")),
        ((START + "猫咪\t汽车\n" * 30_000).encode("utf-8-sig"), ("猫咪", "汽车")),
        ((START + '"a\nb"\t"c ""d"""\n').encode(), ("a\nb", 'c "d"')),
        ((START + '"a"\tb\n' + PLAIN + '"Go," he said\tb\n').encode(), ('"Go," he said', "b")),
    ],
    ids=["late-legacy", "utf-16", "split-characters", "late-quoting", "later-bare-quote"],
)
def test_a_pipe_reads_as_the_file_does_whatever_comes_late(pipe, write, content, last):
    pipe(content)
    piped, whole = read_pairs("-"), read_pairs(write(content))
    assert (piped.texts[-1], piped.texts, piped.lines) == (last, whole.texts, whole.lines)
    assert piped.lines[8000] == 8002


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (("é\tà\n" + PLAIN).encode() + b"\xff\tb\n", r"line 8002: not utf-8.*Layout.encoding"),
        (START.encode() + b"\0\tb\n", "line 8002: holds a NUL"),
        (b"", "is empty"),
    ],
    ids=["damaged", "nul", "empty"],
)
def test_a_late_fault_in_a_pipe_is_an_error(pipe, content, message):
    pipe(content)
    with pytest.raises(InputError, match=message):
        read_pairs("-")


def test_the_other_columns_come_beside_the_pairs(write):
    path = write("id,text1,Score,text2,,id\n007,a,'=1,b,x,y\n8,c,2,d,,z\n")
    first, second = iter_split(path, "test", chunk_size=1)
    assert first.header("text1", "score")[2:] == ["id", "input_Score", "column5", "input_id"]
    assert (first.pairs.texts, first.others) == ([("a", "b")], [["007", "=1", "x", "y"]])
    assert second.others == [["8", "2", "", "z"]]


def test_a_name_means_the_named_set_even_beside_such_a_file(write, monkeypatch):
    monkeypatch.chdir(write("a b,c d\n", "sample").parent)
    [chunk] = iter_split("sample", "dev")
    assert (chunk.pairs, chunk.others) == (load_split("sample", "dev"), [[]] * 192)


def test_json_values_are_written_back_as_they_were(write, tmp_path):
    more = {"id": 7, "x": 0.5, "ok": True, "no": None, "code": "7", "tags": [1, {"a": "é"}]}
    [chunk] = iter_split(write(json.dumps({"text1": "a", "text2": "b", **more}), "a.jsonl"), "test")
    write_table(out := tmp_path / "out.jsonl", chunk.names, chunk.others)
    assert out.read_text("utf-8") == json.dumps(more, ensure_ascii=False) + "\n"
    write_table(out := tmp_path / "out.tsv", None, chunk.others)
    assert out.read_text("utf-8") == '7\t0.5\ttrue\t\t7\t"[1, {""a"": ""é""}]"\n'


def test_a_key_that_comes_late_draws_a_warning(write, caplog):
    read_pairs(
        write('{"a": "x", "b": "y"}\n' * 1000 + '{"a": "x", "b": "y", "label": 1}', "a.json")
    )
    assert "line 1001: has a key" in caplog.text


def test_huge_texts_come_in_smaller_chunks(write):
    path = write("text1,text2,label\n" + f"{'word ' * 200_000},b,1\n" * 20)
    assert [len(chunk) for chunk in iter_pairs(path)] == [17, 3]
    pairs = read_pairs(path)
    assert (len(pairs), pairs.labels, pairs.lines) == (20, ["1"] * 20, list(range(2, 22)))


@pytest.mark.parametrize("suffix", [".csv.gz", ".xlsx", ".parquet"])
def test_a_file_that_expands_hugely_is_refused(tmp_path, monkeypatch, suffix):
    write_table(path := tmp_path / f"a{suffix}", ["text1", "text2"], [["a" * 30_000, "b"]] * 200)
    assert len(read_pairs(path)) == 200
    monkeypatch.setattr("smd_jax.storage.compression.FREE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="past the limit of 200 times its size"):
        read_pairs(path)


def test_gzip_output_is_the_same_each_time(tmp_path):
    for name in ("a.tsv.gz", "b.tsv.gz"):
        write_table(tmp_path / name, ["x"], [["y"]])
    assert (content := (tmp_path / name).read_bytes()) == (tmp_path / "a.tsv.gz").read_bytes()
    assert gzip.decompress(content) == b"x\ny\n"


def test_a_fingerprint_sees_an_overlap_and_invents_none():
    pairs = [(f"left {i}", f"right {i}") for i in range(6000)]
    seen = fingerprint(pairs[:2000], fingerprint(pairs[2000:3000]))
    assert seen == fingerprint(pairs[:3000]) and len(seen) < 4000
    assert count_in_fingerprint(seen, pairs[3000:]) == count_in_fingerprint("", pairs) == 0
    assert count_in_fingerprint(seen, [(b.upper(), a + " ?") for a, b in pairs[:300]]) > 10


@pytest.mark.parametrize("dump", [json.dumps, lambda texts: "\n".join(map(json.dumps, texts))])
def test_json_may_hold_bare_texts(write, dump):
    texts = ["a b", "c", "12", "d, e"]
    assert read_list(write(dump(texts), "list.json")).texts == texts
