"""How far a compressed file may expand."""

from smd_jax.errors import InputError

# Real text expands under ten times, and a few rows repeated for a trial stay under the size.
FREE_BYTES = 256 << 20
MAX_EXPANSION = 200


def check_expansion(source: object, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{source} expands from {packed:,} bytes to over {unpacked >> 20:,} MB, past the limit "
            f"of {MAX_EXPANSION} times its size. If it is sound, give it as an uncompressed text "
            "file."
        )
