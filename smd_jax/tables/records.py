"""JSON Lines and JSON arrays, decoded one record at a time."""

import dataclasses
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from smd_jax.base import InputError
from smd_jax.tables.cells import ABSENT, NULL, NotText, Number, Typed, bounded
from smd_jax.tables.layout import Layout
from smd_jax.tables.names import is_text_name
from smd_jax.tables.rows import NoRows, Row, Table, Tally, take_sample
from smd_jax.tables.streams import BLOCK, MAX_ROW_CHARACTERS, Source

_SPACE = re.compile(r"[\s\ufeff]*")
ARRAY = re.compile(r"\s*\[\s*[\[{\]]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# Numbers keep their spelling, as they do in a CSV file.
DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, strict=False
)

Record = tuple[int, Any]  # The line on which it starts, and its value.


def read_records(file: Source, layout: Layout, texts: int) -> Table:
    """Objects give their keys as the header. Lists are rows with no header."""
    source, records = file.name, _records(file, texts)
    start = list(itertools.islice(records, 2))
    kind = ".json" if len(start) == 1 or ARRAY.match(next(file.text())) else ".jsonl"
    wrapped = unwrap(start[0][1], texts)[0] if len(start) == 1 else None
    if wrapped is not None:
        records, start = zip(itertools.repeat(start[0][0]), wrapped), []
    records = itertools.chain(start, records)
    start = take_sample(records, _size)
    if not start:
        raise NoRows(f"{source} is empty.")
    records = itertools.chain(start, records)
    header: list[str] | None
    if isinstance(start[0][1], dict):
        # A key may first come in the last record, and so finding them all takes a pass of its own.
        keyed: Iterable[Any] = (
            value for _, value in (_records(file, texts) if file.whole else start)
        )
        header = list({key: 0 for x in wrapped or keyed if isinstance(x, dict) for key in x})
        rows = _object_rows(records, header, source)
    else:
        rows = _list_rows(records, source)
        header = next(rows)[1] if layout.header else None
    table = Table.of(source, header, rows, "has a header but no rows")
    return dataclasses.replace(table, kind=kind)


def _size(record: Any) -> int:
    values = record.values() if isinstance(record, dict) else record
    return sum(len(v) for v in values if isinstance(v, str)) if isinstance(values, Iterable) else 0


def unwrap(value: Any, texts: int) -> tuple[list[Any], list[str | None]]:
    """The records of a file that is one object: `{"pairs": [...]}`, or one list for each column.

    Also gives the keys of the parts that have a member for each record. None is `value` itself.
    """
    is_list = isinstance(value, list) and all(type(item) is str or item is None for item in value)
    if is_list and (texts == 1 or len(value) > 3):  # Else it is one pair, with its label.
        return value, [None]
    if not isinstance(value, dict) or not value:
        return [value], []
    parts = list(value.values())
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        names = list(map(str, value["columns"]))
        if all(isinstance(row, list) and len(row) == len(names) for row in value["data"]):
            index = ["index"] * isinstance(value.get("index"), list)
            return [dict(zip(names, row, strict=True)) for row in value["data"]], ["data", *index]
    lists = {key: part for key, part in value.items() if isinstance(part, list) and part}
    tables = [key for key, part in lists.items() if isinstance(part[0], dict | list)]
    if len(tables) == 1:
        return value[tables[0]], [tables[0]]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)], list(value)
    if all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        if all(key.isdecimal() for key in parts[0]):  # What pandas writes by default.
            return [{name: x[key] for name, x in value.items()} for key in parts[0]], list(value)
        return parts, [None]
    if (
        texts == 1
        and len(lists) == 1
        and not any(map(is_text_name, filter(None, value.keys() - lists)))
    ):
        [(key, part)] = lists.items()
        if all(type(item) is str for item in part):
            return [{key: item} for item in part], [key]
    return [value], []


def _object_rows(records: Iterable[Record], header: list[str], source: str) -> Iterator[Row]:
    known, late = set(header), Tally("has a key that the first records lack, which is not read")
    for line, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{source}, line {line}: expected an object, like the first record.")
        if not known.issuperset(record):
            late.add(line)
        yield line, _cells([record.get(key, ABSENT) for key in header], source, line)
    late.warn(source)


def _list_rows(records: Iterable[Record], source: str) -> Iterator[Row]:
    width = None
    for line, record in records:
        record = [record] if type(record) is str or record is None else record
        if not isinstance(record, list):
            raise InputError(f"{source}, line {line}: expected a record with two texts.")
        width = len(record) if width is None else width
        if len(record) != width:
            raise InputError(f"{source}, line {line}: {len(record)} values, not {width} as before.")
        yield line, _cells(record, source, line)


def _cells(values: list[Any], source: str, line: int) -> list[str]:
    cells = [value if isinstance(value, str) else _spell(value) for value in values]
    joined = "".join(cells)
    if not joined.isascii() and _SURROGATE.search(joined):
        raise InputError(f"{source}, line {line}: a \\u escape gives only half of a character.")
    return cells


def _spell(value: Any) -> str:
    if value is None:
        return NULL
    if isinstance(value, bool):
        return Typed.of(json.dumps(value), value)
    return NotText.of("", bounded(value))


def _records(file: Source, texts: int) -> Iterator[Record]:
    start = next(file.text())
    in_array, bare_texts = ARRAY.match(start), texts == 1 and re.match(r'\s*\[\s*"', start)
    # A list of bare texts is one value, but is held whole in any case.
    scanner = _Scanner(file.text(), file.name, math.inf if bare_texts else MAX_ROW_CHARACTERS)
    while scanner.peek():
        if in_array:
            yield from scanner.array()
        else:
            yield scanner.value()


class _Scanner:
    """Walks over JSON text while holding little more than one record of it."""

    def __init__(self, text: Iterator[str], source: str, limit: float) -> None:
        self._text, self._source, self._limit = filter(None, text), source, limit
        self._buffer, self._position, self._line = "", 0, 1

    def peek(self) -> str:
        """Skips spaces, and gives the next character, or nothing at the end."""
        while True:
            space = _SPACE.match(self._buffer, self._position)
            self._move_to(space.end() if space else self._position)
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def value(self) -> Record:
        while True:
            try:
                value, end = DECODER.raw_decode(self._buffer, self._position)
            except RecursionError:
                raise self._error("lists or objects are nested too deeply") from None
            except json.JSONDecodeError as error:
                if len(self._buffer) - self._position > self._limit:
                    limit = f"{MAX_ROW_CHARACTERS:,} characters"
                    fault = f"not valid JSON, or a record of over {limit}"
                    raise self._error(f"{fault}. Save a large table as JSON Lines") from None
                if not self._read_more():
                    raise self._error(f"not valid JSON ({error.msg.removesuffix(' at')})") from None
            else:
                line = self._line
                self._move_to(end)
                return line, value

    def array(self) -> Iterator[Record]:
        if not self._take("["):
            raise self._error("unexpected text after the end of the list")
        while not self._take("]"):
            yield self.value()
            if not self._take(",") and self.peek() != "]":
                raise self._error("expected a comma or the closing ], so the file may be cut")

    def _take(self, character: str) -> bool:
        found = self.peek() == character
        self._position += found
        return found

    def _move_to(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        rest = self._buffer[self._position :]
        # Doubling keeps a long record linear.
        more = "".join(itertools.islice(self._text, 1 + len(rest) // BLOCK))
        self._buffer, self._position = rest + more, 0
        return bool(more)

    def _error(self, fault: str) -> InputError:
        return InputError(f"{self._source}, line {self._line}: {fault}.")
