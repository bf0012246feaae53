"""From a file's JSON values to documents, noting the fields that are left unread."""

import hashlib
import json
from typing import Any, Self

from graphprune.memory.dates import read_date
from graphprune.memory.documents import DEFAULT_FACT_TYPE, Document, InvalidDocument, Unit, check_size
from graphprune.memory.result import MAX_NAMED

_DOCUMENT_KEYS = {"id", "units"}
_UNIT_KEYS = {"text", "entities", "event_date", "embedding", "fact_type"}


class _Extracted(str):
    """A chunk that carries its one unit, and whose text is a digest of all of that unit's content.

    Stored chunks are matched by this digest, so the same unit must always give the same one.
    """

    unit: Unit

    @classmethod
    def of(cls, unit: Unit) -> Self:
        content = json.dumps(unit.as_json() | {"entities": sorted(unit.entities)})
        chunk = cls(hashlib.sha256(content.encode()).hexdigest())
        chunk.unit = unit
        return chunk


async def extract(chunk: str) -> list[Unit]:
    assert isinstance(chunk, _Extracted)
    return [chunk.unit]


class Records:
    """The documents of one file."""

    def __init__(self) -> None:
        self.unread: list[str] = []
        self._embedding_length = 0

    def document(self, found: Any) -> Document:
        name, listed = _required(found, "a document", "id", "units")
        if not isinstance(listed, list):
            raise InvalidDocument("units must be a list")
        self._note_unread("", found.keys() - _DOCUMENT_KEYS)
        check_size(len(listed))
        chunks, pairs = [], 0
        for number, each in enumerate(listed, 1):
            try:
                unit = self._unit(each)
            except InvalidDocument as error:
                raise InvalidDocument(f"unit {number}: {error}") from None
            pairs += len(unit.entities) * (len(unit.entities) - 1) // 2
            check_size(number, pairs)
            chunks.append(_Extracted.of(unit))
        return Document(str(name) if type(name) is int else name, chunks)

    def _unit(self, found: Any) -> Unit:
        text, entities = _required(found, "a unit", "text", "entities")
        self._note_unread("units[].", found.keys() - _UNIT_KEYS)
        if isinstance(entities, list):
            entities = [self._entity(entity) for entity in entities]
        unit = Unit(
            text,
            [] if entities is None else entities,
            read_date(found.get("event_date")),
            found.get("embedding"),
            self._fact_type(found.get("fact_type")),
        )
        if unit.embedding is not None:
            self._check_length(len(unit.embedding))
        return unit

    def _fact_type(self, found: Any) -> str:
        """The type is stored in lower case, because a unit of the type "Experience" would get no links."""
        if isinstance(found, str):
            return found.strip().lower() or DEFAULT_FACT_TYPE
        if found is not None:
            self._note_unread("units[].", {"fact_type"})
        return DEFAULT_FACT_TYPE

    def _entity(self, found: Any) -> Any:
        if not isinstance(found, dict):
            return found
        key = "text" if "text" in found and "name" not in found else "name"
        self._note_unread("units[].entities[].", found.keys() - {key})
        return _required(found, "an entity", key)[0]

    def _check_length(self, length: int) -> None:
        """The database checks too, but there a later document may arrive first and set the length."""
        self._embedding_length = self._embedding_length or length
        if length != self._embedding_length:
            raise InvalidDocument(
                f"this embedding has {length} numbers and those before it have {self._embedding_length}; "
                "the embeddings of a bank must have one length"
            )

    def _note_unread(self, path: str, keys: set[str]) -> None:
        for key in sorted(keys):
            if len(self.unread) < MAX_NAMED and (field := path + key[:100]) not in self.unread:
                self.unread.append(field)


def _required(found: Any, what: str, *names: str) -> list[Any]:
    if not isinstance(found, dict):
        raise InvalidDocument(f"{what} must be a JSON object with {' and '.join(names)}")
    if missing := [name for name in names if name not in found]:
        has = ", ".join(repr(key[:40]) for key in list(found)[:10]) or "none"
        raise InvalidDocument(f"{what} needs the key {missing[0]!r}; it has {has}")
    return [found[name] for name in names]
