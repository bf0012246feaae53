"""The documents of a JSON text as plain values, one at a time and in bounded memory."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, TextIO

import ijson  # type: ignore[import-untyped]

from graphprune.memory.documents import MAX_DOCUMENT_BYTES, InvalidDocument, check_size

MAX_TOKENS = 8_000_000  # Each takes up to 60 bytes once it is parsed.
_MAX_DEPTH = 1000
# `json` gets at most this much at once, because it cannot be stopped and needs up to 30 times the text's memory.
_PIECE = 8 * 2**20
# ijson gets this much between checks of the limits. Less would be slow: it rereads an unfinished string for each slice.
_SLICE = 2**20
# This finds an escape that is half of a surrogate pair, which ijson would silently turn into a question mark.
_HALF_SURROGATE = re.compile(r"\\(?<!\\\\)u[dD][89abAB]..(?=.{4}|\")(?!\\u[dD][c-fC-F])")
_HALF_SURROGATE_FAULT = "a string contains half of a surrogate pair"


class JsonStream:
    """Yields each top-level value or, if that is an array, each of its items.

    An object that has a line to itself is read by `json`, because Python and pandas write NaN, which
    ijson refuses. Everything else goes through ijson.
    """

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._line = 1
        self._count = 0
        self._events = ijson.sendable_list()
        self._parser = ijson.basic_parse_coro(self._events, multiple_values=True)
        self._tail = ""
        self._in_array = False
        # These describe the document that is being built.
        self._builder = ijson.ObjectBuilder()
        self._first_line = self._depth = self._tokens = self._bytes = 0

    @property
    def place(self) -> str:
        """Where the document that is being read, or was just yielded, begins."""
        line = f"line {self._first_line or self._line}"
        return f"{line}, document {self._count + 1}" if self._in_array else line

    def __iter__(self) -> Iterator[Any]:
        starts_line = True
        while piece := self._file.readline(_PIECE):
            ends_line = piece.endswith("\n") or len(piece) < _PIECE
            # Files that were joined with cat have a BOM at each seam.
            piece = piece.lstrip("\ufeff").lstrip() if starts_line else piece
            piece = piece.rstrip() + "\n" if ends_line else piece
            between_documents = not self._depth and not self._in_array
            if between_documents and starts_line and ends_line and (whole := _whole_object(piece)) is not None:
                yield whole
                self._start_next()
            else:
                for start in range(0, len(piece), _SLICE):
                    yield from self._feed(piece[start : start + _SLICE])
            self._line += ends_line
            starts_line = ends_line
        if self._depth or self._in_array:
            self._line -= starts_line
            raise InvalidDocument("not valid JSON: the file ends before its last bracket is closed")

    def _feed(self, text: str) -> Iterator[Any]:
        data, fault = _utf8(text), None
        seen = self._tail + text
        self._tail = seen[-12:]
        if half := _HALF_SURROGATE.search(seen, 1):
            data, fault = _utf8(text[: max(0, half.start() - len(seen) + len(text))]), _HALF_SURROGATE_FAULT
        try:
            if data:  # ijson would take no bytes to mean the end of the file.
                self._parser.send(data)
        except UnicodeDecodeError:
            fault = _HALF_SURROGATE_FAULT
        except ijson.JSONError as error:
            fault = "not valid JSON: " + str(error).partition("\n")[0].partition("error: ")[2].rstrip(".")

        self._bytes += len(data) if self._depth or not self._events else 0
        yield from self._build()
        if fault:
            raise InvalidDocument(fault if self._first_line in (0, self._line) else f"{fault}, on line {self._line}")
        self._check_limits()

    def _build(self) -> Iterator[Any]:
        for event, value in self._events:
            if not self._depth:
                if event == ("end_array" if self._in_array else "start_array"):
                    self._in_array = not self._in_array
                    continue
                self._first_line = self._line
            self._builder.event(event, float(value) if isinstance(value, Decimal) else value)
            self._tokens += 1
            if event in ("start_map", "start_array"):
                self._depth += 1
            elif event in ("end_map", "end_array"):
                self._depth -= 1
            if not self._depth:
                yield self._builder.value
                self._start_next()
        self._events.clear()

    def _start_next(self) -> None:
        self._count += 1
        self._builder = ijson.ObjectBuilder()
        self._first_line = self._tokens = self._bytes = 0

    def _check_limits(self) -> None:
        if self._bytes > MAX_DOCUMENT_BYTES:
            raise InvalidDocument("a document may be at most 64 MiB long; split it")
        if self._tokens > MAX_TOKENS:
            raise InvalidDocument(f"a document may have at most {MAX_TOKENS:,} keys, values and brackets; split it")
        if self._depth > _MAX_DEPTH:
            raise InvalidDocument(f"a document may be nested at most {_MAX_DEPTH:,} deep")
        document = self._builder.value if self._depth else None
        if isinstance(document, dict) and isinstance(units := document.get("units"), list):
            check_size(len(units))


def _whole_object(line: str) -> Any:
    if line.startswith("{") and line.endswith("}\n"):
        with suppress(json.JSONDecodeError, RecursionError):
            return json.loads(_utf8(line))
    return None


def _utf8(text: str) -> bytes:
    with suppress(UnicodeError):
        if "\0" not in text:
            return text.encode()
    raise InvalidDocument("this is not UTF-8; save the file as UTF-8, and end its name in .gz if it is gzipped")
