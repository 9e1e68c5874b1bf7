"""Removes rows from a sheet as Excel would, by editing the workbook's XML in place.

A library that loads and saves a workbook drops what it does not know, and moves no references.
"""

import collections
import html
import io
import logging
import re
import zipfile
from collections.abc import Callable, Collection

from smd_jax.tables import references
from smd_jax.tables.references import BROKEN, Removal, column_number, rows_of
from smd_jax.tables.sheet_scan import Package

_log = logging.getLogger(__name__)

_PREFIX = r"(?:\w+:)?"


def _element(names: str) -> re.Pattern[str]:
    """For elements that do not hold others of their own name."""
    start = rf"<(?P<tag>{_PREFIX}(?:{names}))(?P<attributes>\s[^>]*?)?"
    return re.compile(rf"{start}(?:/>|>(?P<content>.*?)</(?P=tag)>)", re.DOTALL)


_DATA, _ROW, _CELL, _FORMULA, _VALUE = map(_element, ("sheetData", "row", "c", "f", "v"))
_MERGE, _SHAPE, _ANCHOR = map(_element, ("mergeCell", "shape", "oneCellAnchor|twoCellAnchor"))
_RULE = re.compile(rf"(<{_PREFIX}(?:f|formula[12]?|\w+Formula|definedName)(?:\s[^>]*)?>)([^<]+)")
_LINK = re.compile(r'( location=")([^"]+)')
_ATTACHED = _element(
    "mergeCell|hyperlink|conditionalFormatting|dataValidation|ignoredError|protectedRange|comment"
    "|threadedComment|sparkline"
)
_LISTS = _element(
    "mergeCells|hyperlinks|dataValidations|ignoredErrors|protectedRanges|conditionalFormattings"
    "|sparklineGroups"
)
_AREAS = re.compile(rf'( (?:sq)?ref="|<{_PREFIX}sqref>)([^"<]+)')
_PLACE = re.compile(r'(<[\w:]+\s(?:[^>]*?\s)?r="([A-Z]*))(\d+)"')
_DRAWN_ROW = re.compile(rf"(<{_PREFIX}[rR]ow>)(\d+)")  # From 0.
_REFERRING = re.compile(r"xl/(?:workbook|(?:charts|tables)/\w+|pivotcache/\w+definition\d*)\.xml")


def without_rows(content: bytes, sheet: str, lines: Collection[int], source: str) -> bytes:
    """The workbook less these rows of one sheet. Warns of the formulas that stay, or cannot."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        editor = _Editor(Package(archive), Removal(sheet, lines))
        edited = editor.edit()
        editor.warn(source, moved=bool(lines))
        if not lines:
            return content
        with zipfile.ZipFile(result := io.BytesIO(), "w") as copy:
            for item in archive.infolist():
                if (part := edited.get(item.filename)) != "":
                    raw = part.encode(errors="surrogateescape") if part else archive.read(item)
                    copy.writestr(item, raw)
    return result.getvalue()


class _Editor:
    def __init__(self, package: Package, removal: Removal) -> None:
        self._package, self._removal = package, removal
        self._parts: dict[str, str] = {}
        self._counts = collections.Counter[str]()

    def edit(self) -> dict[str, str]:
        """The new text of each part that may have changed, which is empty if the part is to go."""
        package = self._package
        own = package.sheets[self._removal.sheet]
        attached = {part: kind for kind, part in package.links(own).values()}
        for part in package.names:
            if part in package.sheets.values():
                self._change(part, self._own_sheet if part == own else self._other_sheet)
            elif attached.get(part) in ("table", "pivotTable", "comments", "threadedComment"):
                self._change(part, self._table_or_notes)
            elif attached.get(part) in ("drawing", "vmlDrawing"):
                self._change(part, self._drawing)
            elif _REFERRING.fullmatch(part):
                self._change(part, lambda xml: self._rules(xml, on_sheet=False))
        if "xl/calcchain.xml" in package.names:  # It lists cells, and Excel makes it again.
            self._change("xl/calcchain.xml", lambda xml: "")
            for part in ("[content_types].xml", "xl/_rels/workbook.xml.rels"):
                self._change(part, lambda xml: re.sub(r"<[^<>]*calcChain\.xml[^<>]*/>", "", xml))
        if self._counts["stale"]:
            ask = r"(<[\w:]*calcPr)\b(?![^>]*fullCalcOnLoad)", r'\1 fullCalcOnLoad="1"'
            self._change("xl/workbook.xml", lambda xml: re.sub(*ask, xml))
        return self._parts

    def warn(self, source: str, *, moved: bool) -> None:
        self._counts["fixed"] += "xl/vbaproject.bin" in self._package.names
        messages = {
            "kept": "%s formula(s) stay in the rows that are kept.",
            "frozen": "%s formula(s) used a dropped row, so they now hold their last results.",
            "broken": f"%s formula(s), name(s) or link(s) used a dropped row, and say {BROKEN}.",
        }
        if moved:
            messages["stale"] = "%s changed total(s) are blank until a spreadsheet opens the file."
            messages["fixed"] = "%s macro file(s) or use(s) of INDIRECT still name the old rows."
        for kind, message in messages.items():
            if count := self._counts[kind]:
                _log.warning(f"%s: {message}", source, f"{count:,}")

    def _change(self, part: str, change: Callable[[str], str]) -> None:
        name = self._package.names[part]
        xml = self._parts.get(name) or self._package.read(part).decode(errors="surrogateescape")
        self._parts[name] = change(xml)

    def _own_sheet(self, xml: str) -> str:
        head, data, tail = _around_data(xml)
        data = self._with_merged_values(self._formulas(data, on_sheet=True), tail)
        tail = re.sub(r'(<[\w:]*brk id=")(\d+)(?=.*</[\w:]*rowBreaks>)', self._drawn_row, tail)
        tail = self._rules(self._areas(tail), on_sheet=True)
        return self._areas(head) + self._rows(data) + tail

    def _other_sheet(self, xml: str) -> str:
        head, data, tail = _around_data(xml)
        return head + self._formulas(data, on_sheet=False) + self._rules(tail, on_sheet=False)

    def _table_or_notes(self, xml: str) -> str:
        xml = self._areas(self._rules(xml, on_sheet=True))
        header_alone = r'(<[\w:]*(?:table|autoFilter) [^>]*?\bref="[A-Z]+(\d+):[A-Z]+)\2"'
        return re.sub(header_alone, lambda found: f'{found[1]}{int(found[2]) + 1}"', xml)

    def _rows(self, data: str) -> str:
        line = 0

        def move(row: re.Match[str]) -> str:
            nonlocal line
            line = int(_attribute(row, "r") or line + 1)
            if self._removal.removes(line):
                return ""
            return _PLACE.sub(rf'\g<1>{self._removal.moved(line)}"', row[0])

        return _ROW.sub(move, data)

    def _formulas(self, data: str, *, on_sheet: bool) -> str:
        """Cells that share a formula each get their own, since the one that holds it may go."""
        shared: dict[str, tuple[str, int, int]] = {}

        def move(cell: re.Match[str]) -> str:
            if not (formula := _FORMULA.search(cell[0])):
                return cell[0]
            place = _PLACE.match(cell[0])
            line, column = (int(place[3]), column_number(place[2])) if place else (0, 0)
            text, attributes = html.unescape(formula["content"] or ""), formula["attributes"] or ""
            if key := _attribute(formula, "si"):
                text, top, left = shared.setdefault(key, (text, line, column))
                text, attributes = references.copied(text, line - top, column - left), ""
            if on_sheet and self._removal.removes(line):
                return cell[0]
            before = self._removal.shrunk
            new = self._removal.formula(text, on_sheet=on_sheet)
            stale = self._removal.shrunk > before or (on_sheet and "ROW(" in text)
            self._counts["fixed"] += "INDIRECT(" in text
            if new.count(BROKEN) > text.count(BROKEN):
                saved = _VALUE.search(cell[0])
                if saved and self._package.is_result(saved["content"]):
                    self._counts["frozen"] += 1
                    return cell[0].replace(formula[0], "")
                self._counts["broken"] += 1
            self._counts["kept"] += on_sheet
            tag, attributes = formula["tag"], self._areas(attributes) if on_sheet else attributes
            written = f"<{tag}{attributes}>{html.escape(new, quote=False)}</{tag}>"
            self._counts["stale"] += stale
            # LibreOffice would show a saved result as it is.
            return (_VALUE.sub("", cell[0]) if stale else cell[0]).replace(formula[0], written)

        return _CELL.sub(move, data) if _FORMULA.search(data) else data

    def _rules(self, xml: str, *, on_sheet: bool) -> str:
        """Moves the references of names, links, charts, pivot tables, formats and validations."""

        def move(found: re.Match[str]) -> str:
            text = html.unescape(found[2])
            new = self._removal.formula(text, on_sheet=on_sheet, rule=True)
            self._counts["broken"] += new.count(BROKEN) > text.count(BROKEN)
            return found[0] if new == text else found[1] + html.escape(new)

        def pivot(source: re.Match[str]) -> str:
            ours = html.unescape(_attribute(source, "sheet")) == self._removal.sheet
            return self._areas(source[0]) if ours else source[0]

        return _element("worksheetSource").sub(pivot, _LINK.sub(move, _RULE.sub(move, xml)))

    def _areas(self, xml: str) -> str:
        """Moves what is attached to cells, and removes it if they all go."""
        removal = self._removal

        def staying(areas: str) -> list[str]:
            return [area for area in areas.split() if not removal.removes_area(area)]

        def unless_gone(element: re.Match[str]) -> str:
            found = _AREAS.search(element[0])
            left = staying(found[2]) if found else [""]
            if left and element["tag"].endswith("mergeCell"):  # One cell is no merge.
                left *= len(set(removal.moved_area(left[0]).split(":"))) - 1
            return element[0] if left else ""

        def move(found: re.Match[str]) -> str:
            areas = staying(found[2]) or found[2].split()
            return found[1] + " ".join(map(removal.moved_area, areas))

        def unless_empty(element: re.Match[str]) -> str:
            filled = (element["content"] or "").strip()
            return re.sub(r'^([^>]*) count="\d+"', r"\1", element[0]) if filled else ""

        xml = _AREAS.sub(move, _ATTACHED.sub(unless_gone, xml))
        xml = _element("sparklineGroup").sub(lambda x: x[0] if "sparkline>" in x[0] else "", xml)
        return _LISTS.sub(unless_empty, xml)

    def _with_merged_values(self, data: str, tail: str) -> str:
        """A merged cell's value is in its top row. If that goes, the next row takes the value."""
        heirs = {}
        for area in (_attribute(merge, "ref") for merge in _MERGE.finditer(tail)):
            top, *_, bottom = rows_of(area) * 2
            if self._removal.removes(top) and not self._removal.removes(top, bottom):
                line = next(x for x in range(top, bottom + 1) if not self._removal.removes(x))
                heirs[area.partition(":")[0]] = line
        given = collections.defaultdict[int, list[str]](list)
        for cell in _CELL.finditer(data) if heirs else ():
            if heir := heirs.get(_attribute(cell, "r")):
                given[heir].append(cell[0])

        def fill(row: re.Match[str]) -> str:
            if not (more := given.get(int(_attribute(row, "r") or 0))):
                return row[0]
            cells = [*(cell[0] for cell in _CELL.finditer(row["content"] or "")), *more]
            by_column = {column_number(p[2]): x for x in cells if (p := _PLACE.match(x))}
            content = "".join(by_column[column] for column in sorted(by_column))
            return f"<{row['tag']}{row['attributes']}>{content}</{row['tag']}>"

        return _ROW.sub(fill, data) if given else data

    def _drawing(self, xml: str) -> str:
        """A note or a picture goes with its row. Anything else moves up."""

        def unless_gone(shape: re.Match[str]) -> str:
            rows = [int(found[2]) + 1 for found in _DRAWN_ROW.finditer(shape[0])]
            goes = rows and self._removal.removes(rows[0], max(rows[0], rows[-1] - 1))
            return "" if goes and re.search(r'"Note"|<[\w:]*pic>', shape[0]) else shape[0]

        xml = _ANCHOR.sub(unless_gone, _SHAPE.sub(unless_gone, xml))
        return _DRAWN_ROW.sub(self._drawn_row, xml)

    def _drawn_row(self, found: re.Match[str]) -> str:
        return f"{found[1]}{self._removal.moved(int(found[2]) + 1) - 1}"


def _around_data(xml: str) -> tuple[str, str, str]:
    data = _DATA.search(xml)
    return (xml[: data.start()], data[0], xml[data.end() :]) if data else (xml, "", "")


def _attribute(element: re.Match[str], name: str) -> str:
    found = re.search(rf'\s{name}="([^"]*)"', element["attributes"] or "")
    return found[1] if found else ""
