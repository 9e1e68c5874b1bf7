import base64
import dataclasses
import io
import json
import re
from html.parser import HTMLParser

import pytest
from matplotlib.image import imread

from smd_jax import InputError, Mover, PairModel
from smd_jax.explaining import explain, web

AWKWARD = '<b>two</b> "x" & [red]\x1b[31m\x9b \ud800', "</script><img src=x> \u202etwo\r"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_a_users_text_stays_text(mover):
    found = dataclasses.replace(explain(mover, *AWKWARD), label="<i>\x07", output_name="<i>\x07")
    for source in (found.to_html(), found._repr_html_()):
        page = Page(source)
        assert not {"b", "i", "img", "script"} & set(page.tags)
        assert r'<b>two</b> "x" & [red]\x1b[31m\x9b \ud800' in page.text
        assert r"</script><img src=x> \u202etwo" in page.text
        assert "http:" not in source and "https:" not in source
    assert r"[red]\x1b[31m" in str(found)
    assert str(found).replace("\n", "").isprintable()


def test_a_notebooks_styles_reach_nothing_else(mover):
    (styles,) = re.findall("<style>(.*?)</style>", explain(mover, "a", "b")._repr_html_(), re.S)
    selectors = [
        one.strip() for rule in re.findall(r"([^{}]+)\{", styles) for one in rule.split(",")
    ]
    assert len(selectors) > 20
    assert all(selector.startswith(".smd") for selector in selectors)


def test_the_terminal_and_the_page_show_links_and_what_is_left(word_vectors):
    found = explain(Mover(word_vectors), "A dog runs", "a PUPPY")
    assert re.search(r"dog +<-> +PUPPY +41\.7% +0\.80", str(found))
    assert "No partner, left:  runs" in str(found)
    source = found.to_html()
    assert Page(source).tags.count("path") == 2
    assert 'title="dog – PUPPY: 41.7%"' in source
    assert re.findall(r'class="word alone"[^>]*>(\w+)', source) == ["runs"]


def test_long_and_empty_texts_stay_usable(mover):
    found = explain(mover, " ".join(f"word{i}" for i in range(2000)), "word7 and word8 " * 40)
    assert found.cut == (True, False)
    assert len(str(found).splitlines()) < 60
    assert "The left text was cut" in str(found)
    source = found.to_html()
    assert len(source) < 200_000
    picture = imread(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', source)[1])))
    assert picture.shape[1] == 120
    assert picture[..., 3].max() == 1
    assert "The right text is empty" in explain(mover, "a", " ").to_html()
    assert "The left text is empty" in str(explain(mover, "", ""))


def test_saving_goes_by_the_suffix(mover, tmp_path):
    found = explain(mover, "猫 sleeps", "It  Sleeps")
    for name in ("a.html", "a.json", "a.txt"):
        found.save(tmp_path / name)
    assert (tmp_path / "a.html").read_text("utf-8") == found.to_html()
    assert (tmp_path / "a.txt").read_text("utf-8") == f"{found}\n"
    stored = json.loads((tmp_path / "a.json").read_text())
    word = stored["right"]["words"][1]
    assert (stored["version"], word["text"], word["start"], word["partner"]) == (1, "Sleeps", 4, 1)
    assert found.ranking[word["rank"]] == found.right[1]
    with pytest.raises(InputError, match=r"\.html"):
        found.save(tmp_path / "a.csv")


def test_the_command(smd, mover, tmp_path):
    pair = "Where is my parcel?", "My package has not arrived"
    flags = "--model=mover", "--json", f"--out={tmp_path}/why.html"
    printed = json.loads(smd("explain", *pair, *flags).stdout)
    assert printed["score"] == pytest.approx(mover.score([pair])[0], abs=1e-6)
    assert "Heat map" in (tmp_path / "why.html").read_text("utf-8")

    assert "two texts" in smd("explain", "one", ok=False).stderr
    (tmp_path / "manifest.json").write_text("{}")
    flags = f"--model={tmp_path}", f"--out={tmp_path}/manifest.json"
    assert "overwrite" in smd("explain", *pair, *flags, ok=False).stderr
    assert (tmp_path / "manifest.json").read_text() == "{}"


def test_a_link_that_lowers_the_score_has_the_colour_of_lowers():
    found = explain(PairModel.pretrained(), "Dogs chased cats in 2019", "Dogs chased cats in 2020")
    lines = re.findall(r"<path [^>]*var\(--(up|down)\)", web.alignment(found))
    colours = dict(zip((left.text for left, _ in found.links), lines, strict=True))
    assert (colours["cats"], colours["2019"]) == ("up", "down")
