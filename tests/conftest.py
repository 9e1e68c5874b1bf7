import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test sees the user's data or cache, or reaches a model hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SMD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.delenv("SMD_DATA_DIR", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data and awkward inputs in ../shared")
    return SHARED


@pytest.fixture
def public_data(shared, monkeypatch):
    """Points SMD_DATA_DIR at the public data sets."""
    monkeypatch.setenv("SMD_DATA_DIR", str(shared / "data"))
    return shared / "data"


@pytest.fixture(scope="session")
def smd(tmp_path_factory):
    """Runs the installed command outside the checkout. `ok=False` expects a clean failure."""
    command = Path(sys.executable).with_name("smd")
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    def run(*arguments, ok=True, env=None):
        result = subprocess.run(
            [command, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            cwd=elsewhere,
            env={**os.environ, **(env or {})},
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == ok, result.stderr
        return result

    return run
