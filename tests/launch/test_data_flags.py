import subprocess
import sys

SCRIPT = """
import sys
from absl import flags
from launch import data_flags
assert "numpy" not in sys.modules
flags.FLAGS(["smd", "--left_column=2", "--label_column=gold", "--separator=tab", "--noheader"])
from smd_jax.data import Layout
assert data_flags.layout() == Layout(left="2", label="gold", separator="\\t", header=False)
assert not {"jax", "pandas", "sklearn", "pooch"} & set(sys.modules)
"""


def test_flags_give_a_layout_without_slow_imports():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
