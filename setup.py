"""Builds the CPU kernel. Everything else about the package is in pyproject.toml."""

import importlib.util
import os
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path("smd_jax/ops/cpu")


class BuildKernel(build_ext):
    """Builds a plain shared library, which needs no Python headers and suits any Python."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"

    def get_export_symbols(self, ext: Extension) -> list[str]:
        return []

    def build_extension(self, ext: Extension) -> None:
        try:
            ext.include_dirs = [xla_headers()]
            super().build_extension(ext)
        except Exception as error:
            if os.environ.get("SMD_REQUIRE_KERNEL") == "1":
                ext.optional = False
                raise
            print(
                f"warning: the CPU kernel was not built ({error}). smd-jax will run on XLA, which "
                "is slower. To build it, install a C++17 compiler and reinstall.",
                file=sys.stderr,
            )


def xla_headers() -> str:
    jaxlib = importlib.util.find_spec("jaxlib")
    if jaxlib is None or jaxlib.origin is None:
        raise ModuleNotFoundError("jaxlib, which holds XLA's headers, is not installed")
    return str(Path(jaxlib.origin).with_name("include"))


kernel = Extension(
    "smd_jax.ops.cpu.kernels",
    sources=sorted(source.as_posix() for source in SOURCES.glob("*.cc")),
    depends=sorted(header.as_posix() for header in SOURCES.glob("*.h")),
    language="c++",
    # No -march: the kernel picks its instructions when it runs. No -ffast-math: NaN must survive.
    extra_compile_args=[
        "-std=c++17",
        "-O3",
        "-g0",
        "-ffp-contract=fast",
        "-fvisibility=hidden",
        "-w",
    ],
    optional=True,
)

setup(ext_modules=[kernel], cmdclass={"build_ext": BuildKernel})
