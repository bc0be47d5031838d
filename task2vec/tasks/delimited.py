"""The rows of a CSV or TSV file as text: quickly with Arrow, or line by line if they are ragged."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import TYPE_CHECKING

from task2vec.errors import Task2VecError
from task2vec.tasks.header import Header, find_header

if TYPE_CHECKING:
    import pyarrow as pa

_HEAD_BYTES = 2**20
_ROWS_AT_ONCE = 10_000


class Delimited:
    """A file's bytes, and the header found in them."""

    def __init__(self, data: bytes, origin: object) -> None:
        self._data = data.removeprefix(codecs.BOM_UTF8)
        self._origin = origin
        try:
            head = codecs.getincrementaldecoder("utf-8")().decode(self._data[:_HEAD_BYTES])
        except UnicodeDecodeError as error:
            raise self._not_utf8() from error
        if "\0" in head:
            raise self._not_utf8()
        header = find_header(head)
        if header is None:
            raise Task2VecError(f"{origin} is empty. Give it a header and a line for each row.")
        self.header: Header = header
        above = islice(io.StringIO(head, newline=""), header.line)
        self._body = len("".join(above).encode())

    def columns(self) -> "list[pa.ChunkedArray]":
        """Return the trimmed text under each cell of the header, without the empty rows."""
        import pyarrow.compute as pc

        columns = self._quickly()
        if columns is None:
            return self._slowly()
        spaces = {b" ", b"\t"} - {self.header.separator.encode()}
        if not self._data.isascii() or any(self._data.find(s, self._body) >= 0 for s in spaces):
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
        for unwanted in self._unwanted():
            if pc.any(pc.equal(columns[0], unwanted[0])).as_py():
                keep = reduce(pc.or_, map(pc.not_equal, columns, unwanted))
                columns = [column.filter(keep) for column in columns]
        return columns

    def line(self, row: int) -> int:
        """Return the line, counted from 1, on which a row starts. Slow: it is for messages."""
        return next(islice(self._rows(), row, None))[0]

    def _unwanted(self) -> list[list[str]]:
        """Return the empty row, and the header, which recurs where files were joined."""
        cells = self.header.cells
        return [[""] * len(cells), cells] if len(cells) > 1 else [[""]]

    def _quickly(self) -> "list[pa.ChunkedArray] | None":
        """Return the columns, or None for a file that Arrow refuses or might misread."""
        import pyarrow as pa
        from pyarrow import csv as arrow

        names = [str(index) for index in range(len(self.header.cells))]
        quoted = self._data.find(b'"', self._body) >= 0
        # Arrow takes a quote after a space for part of the value.
        if quoted and b' "' in self._data and re.search(rb'[\r\n,;\t|] +"', self._data):
            return None
        try:
            columns = arrow.read_csv(
                pa.BufferReader(pa.py_buffer(self._data).slice(self._body)),
                arrow.ReadOptions(column_names=names),
                arrow.ParseOptions(delimiter=self.header.separator, newlines_in_values=quoted),
                arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ).columns
        except pa.ArrowInvalid:
            return None
        # Arrow lets a quote that is never closed swallow the rows below it.
        if quoted and any(_breaks_a_line(chunk) for column in columns for chunk in column.chunks):
            return None
        return columns

    def _slowly(self) -> "list[pa.ChunkedArray]":
        """Return the columns a few rows at a time, since Python's strings take far more room."""
        import pyarrow as pa

        columns: list[list[pa.Array]] = [[] for _ in self.header.cells]
        rows = (cells for _, cells in self._rows())
        while block := list(islice(rows, _ROWS_AT_ONCE)):
            for chunks, cells in zip(columns, zip(*block, strict=True), strict=True):
                chunks.append(pa.array(cells, pa.string()))
        return [pa.chunked_array(chunks, pa.string()) for chunks in columns]

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the first line and the cells of each row."""
        width, unwanted = len(self.header.cells), self._unwanted()
        while width > 1 and not self.header.cells[width - 1]:
            width -= 1
        for line, cells in self._records():
            is_comment = len(cells) == 1 < width and cells[0].startswith(("#", "```"))
            if not any(cells) or is_comment:
                continue
            if len(cells) < width or any(cells[len(self.header.cells) :]):
                raise Task2VecError(
                    f"{self._origin}, line {line}: the header has {width} cells and this row "
                    f"{len(cells)}. Give it one for each column, and put quotes around a value "
                    f"that holds {self.header.separator!r}."
                )
            cells = (cells + unwanted[0])[: len(self.header.cells)]
            if cells not in unwanted:
                yield line, cells

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        try:
            lines = [line.decode() for line in self._data.splitlines(keepends=True)]
        except UnicodeDecodeError as error:
            raise self._not_utf8() from error
        separator, top = self.header.separator, self.header.line
        reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
        start = top
        try:
            for cells in reader:
                end = top + reader.line_num
                if end > start + 1:  # A cell of several lines must be properly quoted.
                    record = lines[start:end]
                    next(csv.reader(record, reader.dialect, strict=True))
                yield start + 1, [cell.strip() for cell in cells]
                start = end
        except csv.Error as error:
            raise Task2VecError(
                f"{self._origin}, line {start + 1}: a quote is not closed, or a cell is far too "
                "long. Close the quote or remove it."
            ) from error

    def _not_utf8(self) -> Task2VecError:
        return Task2VecError(f"{self._origin} is not UTF-8 text. Save it as CSV UTF-8.")


def _breaks_a_line(cells: "pa.StringArray") -> bool:
    """Search the bytes of all the cells at once: many times faster than a pattern."""
    text = bytes(cells.buffers()[2] or b"")
    return b"\n" in text or b"\r" in text
