import csv
import json

import numpy as np
import pytest
from scipy import stats

from baselines.comparison import Row
from baselines.reports.plots import write_plots
from baselines.reports.table import Table
from smd_jax.base.errors import InputError

ODD = "=1+1|<b>$\\nope$\x1b"


@pytest.fixture(scope="module")
def row():
    random = np.random.default_rng(0)
    gold = {"big": random.normal(size=400), ODD: random.normal(size=100)}
    scores = {name: values + random.normal(size=len(values)) for name, values in gold.items()}
    return Row(None, "a resource", scores, gold, {"big": 0.5})


@pytest.fixture(scope="module")
def table(row):
    return Table.of({"mine": row}, spearman=True, intervals=True)


def test_figures_agree_with_scipy(row, table):
    found = json.loads(table.json())["mine"]
    for figures, measure in ((found, stats.pearsonr), (found["spearman"], stats.spearmanr)):
        big, small = (measure(row.scores[name], row.gold[name]).statistic for name in row.gold)
        expected = [big, small, 0.8 * big + 0.2 * small]
        assert [figures[name] for name in ("big", ODD, "all")] == pytest.approx(expected)
    fisher = stats.pearsonr(row.scores["big"], row.gold["big"]).confidence_interval()
    assert found["intervals"]["pearson"]["big"] == pytest.approx(list(fisher), abs=0.015)


def test_every_format_has_the_figures_and_keeps_names_as_text(row, table, tmp_path):
    for suffix in ("txt", "md", "csv", "json"):
        table.write(str(tmp_path / f"table.{suffix}"))
        assert "\x1b" not in (tmp_path / f"table.{suffix}").read_text("utf-8")
    r = row.pearson["big"]
    assert f"{r:.5f}" in (tmp_path / "table.txt").read_text("utf-8")
    markdown = (tmp_path / "table.md").read_text("utf-8")
    assert "=1+1\\|\\<b\\>" in markdown and "published | 0.50000 |" in markdown
    with (tmp_path / "table.csv").open(encoding="utf-8-sig") as file:
        records = list(csv.DictReader(file))
    assert float(records[0]["pearson"]) == r and records[1]["set"].startswith("'=")
    first = json.loads((tmp_path / "table.json").read_text("utf-8"))[0]
    assert (first["pearson"], first["published"], first["resource"]) == (r, 0.5, "a resource")


def test_an_unknown_format_is_refused(table):
    with pytest.raises(InputError, match="end its name in"):
        table.write("table.docx")


def test_a_plot_for_each_set(row, tmp_path):
    write_plots(tmp_path, {"mine": row})
    assert [file.read_bytes()[:4] for file in tmp_path.iterdir()] == [b"\x89PNG"] * 2
