"""One fault names the argument in Python, and the flag on the command line."""

import sys

import pytest

from smd_jax import InputError, PairModel, find_duplicates
from smd_jax.base.imports import require
from smd_jax.data import Layout, read_pairs

RAGGED = "text1,text2\na,b\nc,d,e\nf,g\n"


@pytest.mark.parametrize(
    ("call", "argument", "command", "flag"),
    [
        (lambda f: PairModel(batch_size=0), "`batch_size`", "train --out=m --batch_size=0", None),
        (read_pairs, "`Layout(skip_bad_rows=True)`", "score --data={}", "--skip_bad_rows"),
        (
            lambda f: read_pairs(f, Layout(left="x", skip_bad_rows=True)),
            "`Layout.left`",
            "score --data={} --skip_bad_rows --left_column=x",
            None,
        ),
        (
            lambda f: find_duplicates(["a", "b"], threshold=2),
            "`threshold=2`",
            "dedupe --data=sample --threshold=2",
            None,
        ),
        (
            lambda f: Layout(encoding="x"),
            "`Layout(encoding='x')`",
            "match --data=sample --against={} --against_encoding=x",
            None,
        ),
    ],
)
def test_each_is_named_as_its_user_wrote_it(smd, write, call, argument, command, flag):
    file = write(RAGGED)
    with pytest.raises(InputError) as raised:
        call(file)
    assert argument in str(raised.value) and "--" not in str(raised.value).replace(str(file), "")
    error = smd(*command.format(file).split(), ok=False).stderr
    assert (flag or command.split()[-1].partition("=")[0]) in error and "`" not in error


@pytest.mark.parametrize(("minor", "advice"), [(13, "pip install gensim"), (14, "3.11 to 3.13")])
def test_the_advice_for_a_missing_gensim_suits_the_python(monkeypatch, minor, advice):
    with monkeypatch.context() as patch, pytest.raises(InputError, match=advice):
        patch.setitem(sys.modules, "gensim", None)
        patch.setattr(sys, "version_info", (3, minor, 0))
        require("gensim", "This")
