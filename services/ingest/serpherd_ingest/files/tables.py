"""An imported file as rows of named cells."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from serpherd_core.web.problems import invalid
from serpherd_ingest.files.delimited import HEAD, Row, rows_of
from serpherd_ingest.files.exports import unguard
from serpherd_ingest.files.uploads import ROW_LIMIT, decode_text
from serpherd_ingest.files.workbook import SIGNATURES, Sheets, read_workbook

LINE_LIMIT = 1_100_000  # a spreadsheet can save all of its empty rows
TITLE_ROWS = 3
SPACE = " \t\n\r\xa0\u200b\ufeff"


@dataclass(frozen=True)
class Columns:
    key: str  # the field that every row needs, and that a bare list holds
    fields: Mapping[str, str]  # for each heading, in lower case with `_` between words

    def field(self, heading: str) -> str | None:
        return self.fields.get("_".join(re.findall(r"[^\W_]+", heading[:100].lower())))

    def find_header(self, rows: Iterable[Row]) -> int:
        """A row of several headings wins over a lone one, which may be a title.

        A list can hold the word "keyword" or "query", so a lone heading counts only near the top.
        """
        above = lone = 0
        for number, row in enumerate(islice(rows, HEAD), 1):
            filled = [cell.strip(SPACE) for cell in row if cell.strip(SPACE)]
            if any(self.field(cell) == self.key for cell in filled):
                if len(filled) > 1:
                    return number
                is_plain = self.key in filled[0].lower() or " " in filled[0]
                if not lone and above <= (TITLE_ROWS if is_plain else 0):
                    lone = number
            above += bool(filled)
        return lone


class Record(NamedTuple):
    row: int
    cells: dict[str, str]  # by field; empty cells are left out


class Table(NamedTuple):
    header_row: int | None
    ignored_columns: list[str]
    encoding: str | None  # None for a workbook
    records: list[Record]


def read_table(
    content: bytes,
    columns: Columns,
    header_row: int | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Raises a 422. The header row, the sheet and the encoding are found unless they are given."""

    def find_header(rows: Iterable[Row]) -> int:
        if header_row is None:
            return columns.find_header(rows)
        named = header_row and columns.find_header(islice(rows, header_row - 1, header_row))
        return header_row if named else 0

    rows: Iterable[Row]
    if content.startswith(SIGNATURES):
        rows = _sheet(read_workbook(content), columns, sheet)
        header, encoding = find_header(rows), None
    else:
        text, encoding = decode_text(content, encoding)
        header, rows = rows_of(text, find_header)
    if header_row and not header:
        raise invalid(("header_row", f'row {header_row} has no "{columns.key}" column'))

    numbered = enumerate(rows, 1)
    headings = next(islice(numbered, header - 1, None), (0, []))[1] if header else [columns.key]
    headings = [heading.strip(SPACE) for heading in headings]
    fields = _fields(headings, columns)
    records = list(islice(_records(numbered, headings, fields, bool(header)), ROW_LIMIT + 1))
    if len(records) > ROW_LIMIT:
        raise invalid(("file", f"has more than the limit of {ROW_LIMIT:,} rows; split it"))
    if not records:
        raise invalid(("file", f"has no rows; it needs one {columns.key} on each"))
    ignored = [name[:100] for place, name in enumerate(headings) if name and place not in fields]
    return Table(header or None, ignored[:100], encoding, records)


def _sheet(sheets: Sheets | None, columns: Columns, name: str | None) -> list[Row]:
    if sheets is None:
        cause = "is not a workbook, or is too large once unpacked; send CSV, and unzip an archive"
        raise invalid(("file", cause))
    if name is None:
        filled = [each for each, rows in sheets.items() if any(map(any, rows))]
        names = [each for each in filled if columns.find_header(sheets[each])] or filled
        if len(names) <= 1:
            return sheets[names[0]] if names else []
    elif name in sheets:
        return sheets[name]
    choices = ", ".join(f'"{each[:40]}"' for each in islice(sheets, 20))
    raise invalid(("sheet", f"say which sheet to import: one of {choices}"))


def _fields(headings: Row, columns: Columns) -> dict[int, str]:
    """The field that each known column holds, by its place."""
    places: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if (field := columns.field(heading)) and places.setdefault(field, place) != place:
            first = headings[places[field]]
            cause = f'the columns "{first[:100]}" and "{heading[:100]}" both hold {field}; keep one'
            raise invalid(("file", cause))
    return {place: field for field, place in places.items()}


def _records(
    rows: Iterable[tuple[int, Row]], headings: Row, fields: Mapping[int, str], has_header: bool
) -> Iterator[Record]:
    for number, row in rows:
        if number > LINE_LIMIT:
            raise invalid(("file", f"has more than {LINE_LIMIT:,} lines; remove the empty ones"))
        row = [cell.strip(SPACE) for cell in row]
        if not has_header:
            row = [cell for cell in row if cell]
        if any(row[len(headings) :]):
            cause = "has more cells than the header; put quotes round a cell that holds a separator"
            advice = f'has several cells, but no header names a column "{headings[0]}"; add one'
            raise invalid((f"row {number}", cause if has_header else advice))
        cells = {fields[at]: unguard(cell) for at, cell in enumerate(row) if cell and at in fields}
        # Totals have no known cell, and files that were joined repeat their header.
        if cells and not (has_header and row == headings):
            yield Record(number, cells)
