"""Every public name is described, and the examples in the docstrings give what they show."""

import doctest
import importlib
import inspect
import runpy
import sys
from pathlib import Path

import pytest

REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "docs/make_reference.py"))


def public():
    for module in map(importlib.import_module, REFERENCE["public_modules"]()):
        yield module.__name__, module
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield name, value
            for key in vars(value) if inspect.isclass(value) else ():
                member = getattr(value, key, None)
                is_method = inspect.isroutine(member) or isinstance(member, property)
                if is_method and key[0] != "_" and key != "setup":
                    yield f"{name}.{key}", member


PUBLIC = dict(public())


def test_every_public_name_has_a_docstring():
    assert len(PUBLIC) > 100
    assert [name for name, value in PUBLIC.items() if not value.__doc__] == []


@pytest.mark.parametrize("name", [k for k, value in PUBLIC.items() if ">>>" in str(value.__doc__)])
def test_the_example_runs(name):
    value = PUBLIC[name]
    names = dict(vars(sys.modules[getattr(value, "__module__", name)]))
    example = doctest.DocTestParser().get_doctest(value.__doc__, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
