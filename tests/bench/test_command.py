import itertools
import json

import jax
import pytest

from smd_jax import ops
from smd_jax.bench import table
from smd_jax.ops import _library


def test_sizes_alone_time_the_relation(smd, tmp_path):
    files = {"out": tmp_path / "new/a.json", "plot": tmp_path / "a.png", "trace": tmp_path / "t"}
    flags = [f"--{flag}={path}" for flag, path in files.items()]
    done = smd("bench", "--sizes=2x3", "--seconds=0", "--nopeers", "--json", *flags)
    report = json.loads(done.stdout)
    assert report["format_version"] == 1
    assert report["versions"]["jax"] == jax.__version__
    assert report["hardware"]["native_kernel"] == ops.native_kernel()
    assert [(result["op"], result["backward"]) for result in report["results"]] == list(
        itertools.product(["all_pairs_mean", "relation"], [False, True])
    )
    gradient_bytes = 2 * 8192 * 100 * 4
    assert gradient_bytes < report["memory"]["working_bytes"] < 100e6
    assert table.format_report(report).count("  reference ") == 4

    assert json.loads(files["out"].read_text()) == report
    assert files["plot"].read_bytes().startswith(b"\x89PNG")
    assert len(list(files["trace"].rglob("perfetto_trace.json.gz"))) == 4


def test_every_library_can_be_held_to_avx2(smd):
    if "avx2" not in _library.instruction_sets():
        pytest.skip("needs the kernel, and AVX2")
    done = smd(
        "bench", "--suites=wmd", "--max_pairs=2", "--seconds=0", "--nopeers", "--avx2", "--json"
    )
    report = json.loads(done.stdout)
    assert report["hardware"]["native_kernel"] == "avx2"
    assert report["threads"]["environment"]["ONEDNN_MAX_CPU_ISA"] == "AVX2"
    assert "--xla_cpu_max_isa=AVX2" in report["threads"]["environment"]["XLA_FLAGS"]
    assert report["threads"]["environment"]["XLA_FLAGS"].endswith("ynn_fusion_type=")
    assert report["threads"]["environment"]["TORCHINDUCTOR_CACHE_DIR"].endswith("torch-avx2")


def test_streaming_runs_the_command_on_a_given_model(smd, fast_model, tmp_path):
    fast_model.save(tmp_path / "mine")
    done = smd("bench", "--suites=streaming", "--rows=3", f"--model={tmp_path / 'mine'}")
    cells = done.stdout.splitlines()[-1].split(" | ")
    assert (cells[0], cells[2]) == ("| smd score on a file of 30 rows", "3 rows")
    assert "× the memory" in cells[4]


@pytest.mark.parametrize(
    ("op", "reading", "expected"),
    [
        ("score", "speed-up", "0.25× as fast"),
        ("startup", "delay", "+1.50 s"),
        ("step", "growth", "4.00× the time"),
        ("stream", "growth", "4.00× the time, 1.10× the memory"),
    ],
)
def test_the_summary_sets_ours_against_the_quickest_peer(op, reading, expected):
    rows = [("ours", 2000, 110), ("alternative", 1, 1), ("peer", 900, 1), ("peer", 500, 100)]
    timings = [dict(zip(("role", "median_ms", "peak_bytes"), row, strict=True)) for row in rows]
    result = {"op": op, "reading": reading, "timings": timings}
    assert table.verdict(result, timings[0], table.best_peer(result, timings[0])) == expected


@pytest.mark.parametrize(
    "flag",
    [
        "--sizes=64",
        "--sizes=0x3",
        "--sizes=",
        "--sizes=1000x8192",
        "--suites=gru",
        "--batch_sizes=0",
        "--plot=a.txt",
    ],
)
def test_unusable_flags_are_refused(smd, flag):
    assert flag.partition("=")[0] in smd("bench", flag, ok=False).stderr


def test_the_report_never_replaces_the_data(smd, tmp_path):
    file = tmp_path / "pairs.json"
    file.write_text("[]")
    assert "overwrite" in smd("bench", f"--data={file}", f"--out={file}", ok=False).stderr
    assert file.read_text() == "[]"


def test_lists_are_timed_as_commands_and_from_python(smd):
    report = json.loads(smd("bench", "--suites=lists", "--max_pairs=20", "--json").stdout)
    assert [result["op"] for result in report["results"]] == ["score", "dedupe", "match"]
    for result in report["results"]:
        call, command = result["timings"]
        assert (call["implementation"], command["implementation"]) == ("Python", "command")
        assert result["pairs"] == 20 and call["median_ms"] > 0 and command["peak_bytes"] > 1e8
