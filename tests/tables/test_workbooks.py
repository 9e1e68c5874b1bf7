"""Workbooks are written, and ours are read, by openpyxl, which the product does not use."""

import datetime
import gzip
import io
import zipfile

import pytest
import xlsxwriter

from smd_jax.base.errors import InputError
from smd_jax.data import Layout, iter_split, load_dataset, read_pairs
from smd_jax.data.datasets import read_list
from smd_jax.tables.writing import write_table

openpyxl = pytest.importorskip("openpyxl", reason="needs the test extra")

NAMES = ["text1", "text2", "score"]
ROWS = [["A dog runs", "Un chien court", 3.8], ["It rains", "We left early", 1.0]]
TEXTS = [tuple(row[:2]) for row in ROWS]


@pytest.fixture
def book(tmp_path):
    def book(name="pairs.xlsx", change=lambda book: None, **sheets):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for title, rows in sheets.items():
            sheet = made.create_sheet(title)
            for row in rows:
                sheet.append(row)
        change(made)
        made.save(tmp_path / name)
        return tmp_path / name

    return book


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        ([NAMES, *ROWS], [2, 3]),
        (ROWS, [1, 2]),
        ([["Pairs to check"], [], NAMES, ROWS[0], [], [" "], ROWS[1]], [4, 7]),
        ([[], [], *([None, None, *row] for row in [NAMES, *ROWS])], [4, 5]),
        ([[None, *NAMES], *([i, *row] for i, row in enumerate(ROWS))], [2, 3]),
        ([NAMES, [*ROWS[0], None, "check this"], ROWS[1]], [2, 3]),
    ],
)
def test_the_layout_of_a_sheet_makes_no_difference(book, rows, lines):
    pairs = read_pairs(book(Pairs=rows))
    assert (pairs.texts, pairs.labels, pairs.lines) == (TEXTS, ["3.8", "1"], lines)


def test_values_are_spelt_as_excel_shows_them(book):
    noon = datetime.datetime(2024, 3, 5, 12, 30)
    rows = [[1984, "007", True], [noon.date(), noon, False], [0.1 + 0.2, 12345678901234, None]]
    pairs = read_pairs(book(Pairs=[NAMES, *rows]))
    assert pairs.texts == [
        ("1984", "007"),
        ("2024-03-05", "2024-03-05 12:30:00"),
        ("0.3", "12345678901234"),
    ]
    assert pairs.labels == ["TRUE", "FALSE", None]


def test_a_formula_gives_its_saved_result_or_else_its_text(book, tmp_path, caplog):
    with xlsxwriter.Workbook(path := tmp_path / "saved.xlsx") as made:
        sheet = made.add_worksheet()
        sheet.write_row(0, 0, NAMES)
        for column, (formula, result) in enumerate([("=T(Z1)", "a b"), ("=Z2", "c"), ("=2*2", 4)]):
            sheet.write_formula(1, column, formula, None, result)
        sheet.write_row(2, 0, ["d", "=1<2", "=2*2"])
    pairs = read_pairs(path)
    assert (pairs.texts, pairs.labels) == ([("a b", "c"), ("d", "=1<2")], ["4", "=2*2"])
    assert "line 3: a cell holds an error, or a formula with no saved result" in caplog.text
    pairs = read_pairs(book(Pairs=[NAMES, ["#NAME?", "b", "#N/A"], ["=A2", "=B2"]]))
    assert (pairs.texts, pairs.labels) == ([("#NAME?", "b"), ("=A2", "=B2")], [None, None])


def test_a_cell_merged_down_several_rows_is_in_each(book):
    rows = [NAMES, ROWS[0], [None, "A hound is running", 4], ROWS[1]]
    path = book(change=lambda made: made["Pairs"].merge_cells("A2:A3"), Pairs=rows)
    assert [left for left, _ in read_pairs(path).texts] == ["A dog runs", "A dog runs", "It rains"]


def test_a_sheet_is_chosen_only_if_no_other_can_be_meant(book, caplog):
    def hide(made):
        made["Old"].sheet_state = "hidden"

    path = book(change=hide, Old=[NAMES, ROWS[0]], Empty=[], Pairs=[NAMES, *ROWS])
    assert (read_pairs(path).texts, caplog.text) == (TEXTS, "")
    assert len(read_pairs(path, Layout(sheet="old"))) == 1
    assert read_pairs(book(Notes=[["About", "us"]], Pairs=[NAMES, *ROWS])).texts == TEXTS
    assert "not 'Notes'. `Layout.sheet`" in caplog.text
    path = book(May=[NAMES, ROWS[0]], June=[NAMES, ROWS[1]])
    with pytest.raises(InputError, match=r"'May', 'June'\. Choose one with `Layout.sheet"):
        read_pairs(path)
    assert read_pairs(path, Layout(sheet="2")).texts == TEXTS[1:]
    with pytest.raises(InputError, match="no sheet 'July'"):
        read_pairs(path, Layout(sheet="July"))
    with pytest.raises(InputError, match="is empty"):
        read_pairs(book(Empty=[]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_and_a_folder(book, tmp_path, monkeypatch, pack):
    content = pack(book("train.xlsx", Pairs=[NAMES, *ROWS]).read_bytes())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_pairs("-").texts == TEXTS
    (tmp_path / "test.xlsx.gz").write_bytes(content)
    (tmp_path / "~$train.xlsx").write_bytes(b"Excel's lock")
    dataset = load_dataset(tmp_path)
    assert dataset.train.texts == dataset.test.texts == TEXTS


def test_a_small_file_cannot_ask_for_all_the_memory(book, tmp_path):
    path = book(change=lambda made: made["Pairs"].cell(1 << 20, 1 << 14, "x"), Pairs=[NAMES, *ROWS])
    with pytest.raises(InputError, match="past the limit of 30,000,000 cells"):
        read_pairs(path)
    with xlsxwriter.Workbook(path) as made:  # The text is stored once.
        made.add_worksheet().write_column(0, 0, ["a" * 30_000] * 10_000)
    with pytest.raises(InputError, match="expands from"):
        read_pairs(path)


def test_another_zip_file_is_named(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "pairs.zip", "w") as archive:
        archive.writestr("pairs.csv", "a,b")
    with pytest.raises(InputError, match=r"zip archive.*Unpack"):
        read_pairs(path)


def test_texts_stay_texts_and_other_cells_keep_their_types(book, tmp_path):
    others = [7, "007", 0.25, True, datetime.datetime(2024, 3, 5, 12, 30), None]
    path = book(Pairs=[[*NAMES[:2], *"cdefgh"], [*TEXTS[0], *others]])
    [chunk] = iter_split(path, "test")
    texts = ["=1+1", "{=A1}", "http://example.org", "<r>a</r>", "12", " a "]
    write_table(out := tmp_path / "out.xlsx", None, [chunk.others[0], texts, [10**17]])
    first, second, third = openpyxl.load_workbook(out).active.iter_rows()
    assert [(type(cell.value), cell.value) for cell in first] == [(type(v), v) for v in others]
    assert [(c.value, c.data_type, c.hyperlink) for c in second] == [(t, "s", None) for t in texts]
    assert third[0].value == str(10**17)


def test_what_a_sheet_cannot_hold_is_refused_not_cut(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="line 3 has a text of over 32,767"):
        write_table(tmp_path / "out.xlsx", ["a"], [["b" * 32_767], ["b" * 32_768]])
    monkeypatch.setattr("smd_jax.tables.workbooks._MOST_ROWS", 2)
    with pytest.raises(InputError, match="a sheet holds 2 rows"):
        write_table(tmp_path / "out.xlsx", ["a"], [["b"], ["c"]])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("top", [[], [["Question"]]])
@pytest.mark.parametrize(
    "texts", [["Hello", "Bye"], ["Where is it, then?", "Is my parcel lost now?"]]
)
def test_a_list_of_texts(book, top, texts):
    assert read_list(book(List=[*top, *([text] for text in texts)])).texts == texts
