"""A report as plain text, which ends in a summary that is also a Markdown table."""

from collections.abc import Iterator, Mapping
from typing import Any

from smd_jax.tables.display import markdown, printable

Record = Mapping[str, Any]


def format_report(report: Record) -> str:
    lines = [
        describe_machine(report),
        ", ".join(f"{name} {version}" for name, version in report["versions"].items()),
        "",
        f"{'':<52}{'median ms':>11}{'quartiles':>21}{'relative':>10}{'compile s':>11}"
        f"{'peak MB':>9}{'of peak':>9}",
    ]
    for result in report["results"]:
        lines += _result_lines(result)
    if memory := report["memory"]:
        lines += [
            "",
            f"Working memory for one pair of {memory['tokens']:,} tokens, forward and backward "
            f"({memory['implementation']}): {memory['working_bytes'] / 1e6:.1f} MB",
        ]
    if report["notes"] or report["failures"]:
        lines += ["", *(f"Note: {note}" for note in report["notes"])]
        lines += [f"Failed: {failure}" for failure in report["failures"]]
    rows = [["Work", "smd-jax", "Against", "Its time", "Result"]]
    rows += [row for result in report["results"] for row in _summary(result)]
    table = markdown([[printable(cell).replace("|", r"\|") for cell in row] for row in rows])
    return "\n".join([*map(printable, lines), "", table])


def describe_machine(report: Record) -> str:
    hardware = report["hardware"]
    return (
        f"{hardware['cpu']}, {hardware['cores']} cores; device {hardware['device']}; "
        f"CPU kernel {hardware['native_kernel'] or 'not built'}; "
        f"{report['options']['precision']} peak {report['peak']['gflops']:,.0f} GFLOP/s"
    ) + "; every library held to AVX2" * report["options"].get("avx2", False)


def best_peer(result: Record, ours: Record) -> Record | None:
    """The quickest, of those that have the same precision if ours names one."""
    peers = [row for row in result["timings"] if row["role"] == "peer"]
    alike = [row for row in peers if row.get("precision") == ours.get("precision")]
    return min(alike or peers, key=lambda row: row["median_ms"], default=None)


def verdict(result: Record, ours: Record, peer: Record) -> str:
    mine, theirs = ours["median_ms"], peer["median_ms"]
    if result["reading"] == "delay":
        return f"{(mine - theirs) / 1e3:+.2f} s"
    if result["reading"] == "speed-up":
        ratio = theirs / mine
        return f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 2 else 2}f}× as fast"
    growth = f"{mine / theirs:.2f}× the time"
    if result["op"] == "stream" and peer["peak_bytes"]:
        growth += f", {ours['peak_bytes'] / peer['peak_bytes']:.2f}× the memory"
    return growth


def _result_lines(result: Record) -> Iterator[str]:
    yield result["title"]
    if result["remark"]:
        yield f"  ({result['remark']})"
    for row in result["timings"]:
        name = row["implementation"] + (f" ({row['form']})" if row["form"] else "")
        quartiles = f"{row['lower_quartile_ms']:.2f} - {row['upper_quartile_ms']:.2f}"
        relative = row["median_ms"] / result["timings"][0]["median_ms"]
        memory = "" if row["peak_bytes"] is None else f"{row['peak_bytes'] / 1e6:.0f}"
        share = "" if row["share_of_peak"] is None else f"{row['share_of_peak']:.0%}"
        yield (
            f"  {name:<50}{row['median_ms']:>11.2f}{quartiles:>21}{relative:>9.1f}x"
            f"{row['compile_ms'] / 1e3:>11.1f}{memory:>9}{share:>9}"
        ).rstrip()


def _summary(result: Record) -> Iterator[list[str]]:
    for row in (row for row in result["timings"] if row["role"] == "ours"):
        name, peer = row["implementation"], best_peer(result, row)
        named = name != "smd-jax" and result["reading"] != "growth"
        cells = [result["title"] + f" ({name})" * named, _duration(row["median_ms"])]
        if peer is None:
            yield [*cells, "", "", ""]
        else:
            against = [peer["implementation"], _duration(peer["median_ms"])]
            yield [*cells, *against, verdict(result, row, peer)]


def _duration(milliseconds: float) -> str:
    if milliseconds < 999.5:
        return f"{milliseconds:.3g} ms"
    return f"{milliseconds / 1e3:,.{2 if milliseconds < 1e4 else 1}f} s"
