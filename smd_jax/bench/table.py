"""A report as plain text."""

from collections.abc import Iterator, Mapping
from typing import Any


def format_report(report: Mapping[str, Any]) -> str:
    hardware, memory = report["hardware"], report["memory"]
    lines = [
        f"{hardware['cpu']}, {hardware['cores']} cores; device {hardware['device']}; "
        f"CPU kernel {hardware['native_kernel'] or 'not built'}",
        ", ".join(f"{name} {version}" for name, version in report["versions"].items()),
        "",
        f"{'':<30}{'median ms':>10}{'quartiles':>20}{'relative':>10}{'compile s':>11}",
    ]
    for result in report["results"]:
        lines += _result_lines(result)
    lines += [
        "",
        f"Working memory for one pair of {memory['tokens']:,} tokens, forward and backward "
        f"({memory['implementation']}): {memory['working_bytes'] / 1e6:.1f} MB",
    ]
    return "\n".join(lines)


def _result_lines(result: Mapping[str, Any]) -> Iterator[str]:
    passes = "forward and backward" if result["backward"] else "forward"
    yield f"{result['op']}, {result['pairs']} x {result['tokens']} x {result['width']}, {passes}"
    for row in result["timings"]:
        name = row["implementation"] + (f" ({row['form']})" if row["form"] else "")
        quartiles = f"{row['lower_quartile_ms']:.2f} - {row['upper_quartile_ms']:.2f}"
        relative = row["median_ms"] / result["timings"][0]["median_ms"]
        yield (
            f"  {name:<28}{row['median_ms']:>10.2f}{quartiles:>20}{relative:>9.1f}x"
            f"{row['compile_ms'] / 1e3:>11.1f}"
        )
