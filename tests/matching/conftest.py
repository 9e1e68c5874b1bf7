import numpy as np
import pytest


class Near:
    """Scores texts that start with a number by how near those numbers are."""

    def __init__(self, step=0.05):
        self.step, self.calls = step, 0

    def score(self, pairs):
        self.calls += len(pairs)
        return np.array([1 - self.step * abs(_number(a) - _number(b)) for a, b in pairs])


def _number(text):
    first = text.split()[0].rstrip(",")
    return float(first) if first[0].isdigit() else len(text)


@pytest.fixture
def near():
    return Near()
