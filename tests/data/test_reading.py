import gzip
import io
import json
import os
import threading
import tracemalloc

import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import Layout, iter_pairs, read_pairs
from smd_jax.tables import streams

TEXTS = [
    ("The señor rents a boat", "A man hires a boat"),
    ("Wait, then ring twice", "Snow fell all night"),
    ("Prices rose in May", "May saw higher prices"),
]
LABELS = ["4.5", "0.25", "5"]
ROWS = [[*pair, label] for pair, label in zip(TEXTS, LABELS, strict=True)]
NAMES = ["text1", "text2", "score"]
RECORDS = [{"text1": a, "text2": b, "score": json.loads(label)} for a, b, label in ROWS]


def table(rows, separator="\t", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def quoted(rows, separator=","):
    return table([[f'"{cell}"' for cell in row] for row in rows], separator)


TSV = table([NAMES, *ROWS])
CSV = quoted([NAMES, *ROWS])
EUROPEAN = table([NAMES, *([a, b, label.replace(".", ",")] for a, b, label in ROWS)], ";", "\r\n")

SAME = {
    "plain.tsv": TSV,
    "plain.csv": CSV,
    "tabs-named.csv": TSV,
    "quoted.tsv": quoted([NAMES, *ROWS], "\t"),
    "pipes.txt": table([NAMES, *ROWS], "|"),
    "space-after-comma.csv": quoted([NAMES, *ROWS], ", "),
    "europe.csv": EUROPEAN.encode("cp1252"),
    "europe-no-header.csv": EUROPEAN.partition("\n")[2],
    "excel-hint.csv": "sep=^\n" + table([NAMES, *ROWS], "^"),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf-16.txt": TSV.encode("utf-16"),
    "utf-16-no-mark.txt": TSV.encode("utf-16-le"),
    "utf-32.txt": TSV.encode("utf-32"),
    "old-mac.tsv": TSV.replace("\n", "\r"),
    "no-last-newline.tsv": TSV.rstrip(),
    "ctrl-z.tsv": TSV + "\x1a",
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "title.csv": "Boats, and other things\n,,\n" + CSV + ",,\n\n",
    "title-no-header.tsv": "Boats\t\t\n" + table(ROWS),
    "total.tsv": TSV + "Total\t\t9.75\n",
    "total-by-ids.csv": "id,text1,text2,score\n"
    + quoted([["7", *row] for row in ROWS])
    + "Sum:,,,9.75",
    "trailing-separator.csv": "text1,text2,score\n" + quoted(ROWS).replace("\n", ",\n"),
    "padded-header.csv": "text1,text2,score,,\n" + quoted(ROWS),
    "header-again.tsv": table([NAMES, ROWS[0], ["\ufefftext1", *NAMES[1:]], *ROWS[1:]]),
    "odd-case.tsv": table([[" Sentence A", "SENTENCE_B ", "Similarity"], *ROWS]),
    "unknown-names.tsv": table([["Satz", "Gegensatz", "Wert"], *ROWS]),
    "numbered-names.tsv": table([["0", "1", "2"], *ROWS]),
    "reordered.tsv": table([row[::-1] for row in [NAMES, *ROWS]]),
    "index.tsv": table([["", *NAMES], *([str(i), *row] for i, row in enumerate(ROWS))]),
    "r-row-names.tsv": table([NAMES, *([str(i + 1), *row] for i, row in enumerate(ROWS))]),
    "index-no-header.tsv": table([[str(i), *row] for i, row in enumerate(ROWS)]),
    "codes-no-header.tsv": table([[f"p-{i}", *row] for i, row in enumerate(ROWS)]),
    "lines.jsonl": "".join(json.dumps(record) + "\n\n" for record in RECORDS),
    "lines-unnamed": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "lists.jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
    "array.json": json.dumps(RECORDS, indent=2),
    "array-of-lists.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 1, "pairs": RECORDS}),
    "columns.json": json.dumps({name: [r[name] for r in RECORDS] for name in NAMES}),
    "frame.json": json.dumps({n: dict(enumerate(r[n] for r in RECORDS)) for n in NAMES}),
    "frame-split.json": json.dumps({"columns": NAMES, "data": ROWS}),
}


@pytest.mark.parametrize("name", SAME)
def test_the_way_a_file_was_saved_makes_no_difference(write, name):
    pairs = read_pairs(write(SAME[name], name))
    assert (pairs.texts, pairs.labels) == (TEXTS, LABELS)


FAULTS = {
    "extra.csv": ("text1,text2,label\na,b,1\nWell, no,c,0\n", r"line 3: an extra field, '0'"),
    "extra-blank.csv": ("text1,text2,label\na,b,1\nc,d,0\nWell, no,c,\n", "line 4: an extra"),
    "extra.tsv": ("1\ta b\tc d\n0\te\tf\tg\n1\th i\tj k\n", "line 2: an extra field, 'g'"),
    "short.csv": ("text1,text2,label\na,b,1\nc,0\n", "line 3: a field is missing"),
    "open.csv": ('text1,text2\na,b\n"c,d\ne,f\n', "line 3: .* never closed.*quoted=False"),
    "stray.csv": ('text1,text2\n"Go," he said,b\n', "line 2: .* after its closing quote"),
    "wide.csv": ("a," * 20_000, "past the limit of 16,384"),
    "empty.csv": ("\n,,\n", "is empty"),
    "header-only.csv": ("text1,text2\n", "no rows"),
    "one-column.csv": ("text\nhello there\n", "one column.*Layout.separator"),
    "one-text.csv": ("text,label\nhello there,spam\nbye now,ham\n", "Layout.left"),
    "three-texts.tsv": ("a b c\td e f\tg h i\nj k l\tm n o\tp q r\n", "Layout.left"),
    "namesakes.csv": ("text1,text2,text1\na,b,c\n", "several columns named 'text1'"),
    "damaged.csv": ("text1,text2\né é,à ü\n".encode() + b"\xff,b\n", "line 3: not utf-8"),
    "nul.csv": (TSV + "a\0\tb\t1\n", "line 5: holds a NUL"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-9], "cut or damaged"),
    "book.xlsx": (b"PK\x03\x04....", "damaged workbook"),
    "book.xls": (b"\xd0\xcf\x11\xe0....", "old Excel workbook"),
    "broken.jsonl": ('{"a": "x", "b": "y"}\n\n{"a": "x", "b\n', "line 3: not valid JSON"),
    "no-key.jsonl": ('{"a": "x", "b": "y"}\n{"a": "x"}\n', "line 2: 'b' is missing"),
    "nested.jsonl": ('{"a": "x", "b": "y"}\n{"a": ["x"], "b": "y"}\n', "line 2: 'a' .* not a text"),
    "half.jsonl": ('{"a": "x", "b": "y"}\n{"a": "\\ud83d", "b": "y"}\n', "line 2: .* half"),
    "cut.json": (json.dumps(RECORDS)[:-1], "may be cut"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_an_error_names_the_file_the_line_and_the_cause(write, name):
    content, message = FAULTS[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_pairs(write(content, name))


@pytest.mark.parametrize(
    ("encoding", "left", "right"),
    [
        ("cp1252", "Größe für Männer – “sehr” schön", "Où est la forêt près du château ?"),
        ("cp1252", "Très élégant à côté", "São João não"),
        ("cp1250", "Zażółć gęślą jaźń", "Właśnie się spóźniłem na pociąg"),
        ("cp1251", "Как мне закрыть свой счёт в банке", "Сегодня на улице очень холодная погода"),
        ("shift_jis", "今日はとても良い天気ですね。", "駅までの道を教えてください。"),
    ],
)
def test_a_legacy_encoding_is_found_and_reported(write, caplog, encoding, left, right):
    plain = "text1,text2\n" + "a b,c d\n" * 10_000
    pairs = read_pairs(write(f"{plain}{left},{right}\n".encode(encoding)))
    assert pairs.texts[-1] == (left, right)
    assert "Layout.encoding" in caplog.text


def test_the_warning_of_an_encoding_shows_symbols_too(write, caplog):
    read_pairs(write("text1,text2\nIt’s £5,It’s £6\n".encode("cp1252")))
    assert "which gives '’£'" in caplog.text


def test_one_late_bare_quote_makes_every_quote_in_a_tab_file_text(write):
    rows = 'text1\ttext2\n"Hamlet"\ta play\n' + "a\tb\n" * 3000
    assert read_pairs(write(rows)).texts[0][0] == "Hamlet"
    assert read_pairs(write(rows + '"Go," he said\tb\n')).texts[0][0] == '"Hamlet"'


def test_quotes_that_may_have_swallowed_a_row_draw_a_warning(write, caplog):
    path = write('text1\ttext2\n"We won\ta\nIt is 3"\tb\n')
    assert len(read_pairs(path)) == 1
    assert "quoted=False" in caplog.text
    assert len(read_pairs(path, Layout(quoted=False))) == 2


def test_lines_count_blank_rows_and_breaks_inside_fields(write):
    pairs = read_pairs(write('text1,text2\r\n\r\n"a\r\nb",c\r\nd,e\r\n'))
    assert pairs.texts == [("a\nb", "c"), ("d", "e")]
    assert pairs.where(1).endswith("pairs.csv, line 5")
    assert read_pairs(write(json.dumps(RECORDS, indent=1), "a.json")).lines == [2, 7, 12]


def test_texts_that_look_missing_are_texts_and_empty_ones_draw_one_warning(write, caplog):
    pairs = read_pairs(write("text1,text2,label\nNA,null,NA\n007,,0\n,x, 1 \n"))
    assert pairs.texts == [("NA", "null"), ("007", ""), ("", "x")]
    assert pairs.labels == [None, "0", "1"]
    [warning] = caplog.messages
    assert "line 3: a text is empty (2 rows" in warning


@pytest.mark.parametrize(
    "first",
    ["entailment\tA dog runs\tA dog moves", "1\tleft\tright", "\tHello\tHi", "yes\ttext\tlabel"],
)
def test_a_first_pair_is_not_taken_for_a_header(write, first):
    label = {"e": "neutral", "y": "no"}.get(first[0], "0")
    pairs = read_pairs(write(f"{first}\n{label}\tIt is cold\tWe ate well\n"), Layout(2, 3))
    assert len(pairs) == 2


@pytest.mark.parametrize(("first", "count"), [("V1,V2,V3", 1), ("Room 1,Room 2,Room 7", 2)])
def test_one_word_with_each_column_s_number_is_a_header(write, first, count):
    assert len(read_pairs(write(f"{first}\nHall,Lobby,Porch\n"), Layout(1, 2))) == count


def test_a_guessed_header_is_reported_and_can_be_overruled(write, caplog):
    path = write("Hello,Hi\nWhere is my parcel now,I have no parcel yet\n")
    assert len(read_pairs(path)) == 1
    assert "header=False" in caplog.text
    assert len(read_pairs(path, Layout(header=False))) == 2


def test_classes_come_before_scores_unless_told_otherwise(write, caplog):
    caplog.set_level("INFO")
    path = write("text1,text2,score,duplicate\na,b,4.5,1\n")
    assert read_pairs(path).labels == ["1"]
    assert "'duplicate', not 'score'" in caplog.text
    for layout in (Layout(label="Score"), Layout(label=3), Layout(prefer_scores=True)):
        assert read_pairs(path, layout).labels == ["4.5"]


@pytest.mark.parametrize(
    "content",
    [
        "id,text1,text2\n1,a,b\n0,c,d\n",
        "text1,text2,note\na,b,seen by Ann\nc,d,to check\n",
        "text1,text2,label,label\na,b,1,0\nc,d,0,1\n",
        "a b\tc d\t90348\ne f\tg h\t5012\n",
    ],
)
def test_other_columns_are_not_taken_for_labels(write, content):
    assert read_pairs(write(content)).labels is None


def test_overrides(write):
    path = write("x~y~z~w\né~b~c~d\n".encode("mac-roman"))
    pairs = read_pairs(path, Layout("z", "1", "W", separator="~", encoding="mac-roman"))
    assert (pairs.texts, pairs.labels) == ([("c", "é")], ["d"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"left": "body"}, "no column 'body' for `Layout.left`. Its columns are: 1 'text1'"),
        ({"label": 0}, "no column 0"),
        ({"left": 1, "right": "text1"}, "must all differ"),
        ({"separator": "::"}, "separator='::'"),
        ({"encoding": "klingon"}, "encoding='klingon'"),
        ({"encoding": "ascii"}, "line 2: not ascii"),
    ],
)
def test_bad_overrides(write, settings, message):
    with pytest.raises(InputError, match=message):
        read_pairs(write(TSV), Layout(**settings))


def test_bad_rows_are_skipped_only_on_request_and_counted(write, caplog):
    path = write("text1,text2\na,b\nc\nd,e,f\ng,h\n")
    assert read_pairs(path, Layout(skip_bad_rows=True)).lines == [2, 5]
    assert "2 rows in all" in caplog.text


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAME["packed.csv.gz"])))
    pairs = read_pairs("-")
    assert (pairs.texts, pairs.where(0)) == (TEXTS, "standard input, line 2")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TSV.encode()], daemon=True).start()
    assert read_pairs(pipe).texts == TEXTS


@pytest.mark.parametrize("name", ["big.tsv", "big.json"])
def test_memory_does_not_grow_with_the_file(write, name):
    def peak(count):
        rows = [[f"left text {i} " * 5, f"right text {i}"] for i in range(count)]
        path = write(json.dumps(rows) if name.endswith("json") else table(rows), name)
        tracemalloc.start()
        try:
            sizes = [len(chunk) for chunk in iter_pairs(path, chunk_size=500)]
            assert sizes == [500] * (count // 500)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < 2 * peak(4000)


def test_a_huge_text_is_read_and_an_endless_line_refused(write, monkeypatch):
    huge = "word " * 200_000
    path = write(f'text1,text2\na,b\n"{huge}",c\n')
    assert read_pairs(path).texts[1] == (huge, "c")
    assert read_pairs(write(json.dumps([[huge, "c d"]]), "a.json")).texts == [(huge, "c d")]
    monkeypatch.setattr(streams, "MAX_ROW_CHARACTERS", 1000)
    with pytest.raises(InputError, match="line 3: longer than the limit"):
        read_pairs(path)


def test_the_organisers_input_takes_its_scores_from_the_gs_file(write):
    path = write("a b\tc d\tnote one\tnote two\n" * 3, "STS2016.input.news.txt")
    assert read_pairs(path).labels is None
    write("\n4\n\n", "STS2016.gs.news.txt")
    assert [c.labels for c in iter_pairs(path, chunk_size=2)] == [[None, "4"], [None]]
    for wrong, message in (("\n4\n", "ends at line 2"), ("\n4\n\n1\n", "scores after line 3")):
        write(wrong, "STS2016.gs.news.txt")
        with pytest.raises(InputError, match=message):
            read_pairs(path)


def test_awkward_inputs(shared):
    inputs = shared / "inputs"
    clean = read_pairs(inputs / "clean.csv")
    assert clean.labels == ["4.5", "3.5", "0.0"]
    for path in inputs.glob("same*"):
        pairs = read_pairs(path)
        assert (pairs.texts, pairs.labels) == (clean.texts, clean.labels), path
    assert [left[0] for left, _ in read_pairs(inputs / "open-quote.tsv").texts] == ['"', "T", '"']
    assert len(read_pairs(inputs / "newline-in-field.csv")) == 2
    with pytest.raises(InputError, match="line 3: an extra field"):
        read_pairs(inputs / "ragged.csv")


@pytest.mark.parametrize(
    ("pattern", "header", "left", "label"),
    [
        ("mrpc/*.tsv", 1, 3, 0),
        ("quora/*.tsv", 0, 1, 0),
        ("sick/SICK*", 1, 1, 4),
        ("stsb/*.csv", 0, 5, 4),
        ("sts/201[236]/*.tsv", 0, 1, 0),
        ("sts/2015/[bhi]*.tsv", 0, 1, 0),
    ],
)
def test_public_files_equal_a_plain_split_on_tabs(public_data, pattern, header, left, label):
    paths = list(public_data.glob(pattern))
    assert paths
    for path in paths:
        lines = path.read_text("utf-8").rstrip("\n").split("\n")[header:]
        rows = [line.split("\t") for line in lines]
        pairs = read_pairs(path)
        assert pairs.texts == [(row[left], row[left + 1]) for row in rows]
        assert pairs.labels == [row[label] or None for row in rows]


def test_the_rule_of_a_markdown_table_is_no_pair(write):
    pairs = read_pairs(write(b"text1|text2\n---|:---:\nA dog runs|A dog is running\n"))
    assert pairs.texts == [("A dog runs", "A dog is running")]


def test_real_labels_come_before_a_models_scores(write):
    path = write(b"text1,text2,label,score\nA dog,A pup,4.2,3.9\nA cat,A car,0.4,1.1\n")
    assert read_pairs(path, Layout(prefer_scores=True)).labels == ["4.2", "0.4"]
