"""What `retain` writes. Values are checked as they are made, so that a bad one is named at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from numbers import Real

from graphprune.errors import Error

DEFAULT_FACT_TYPE = "world"
MAX_DOCUMENT_BYTES = 64 * 2**20
# write_document enforces the limits below for callers in SQL too.
MAX_ID_BYTES = 2000
MAX_NAME_LENGTH = 512
MAX_FACT_TYPE_LENGTH = 100
MAX_ENTITIES = 1000
MAX_UNITS = 100_000
MAX_PAIRS = 5_000_000
_FLOAT4_MAX = 3.4e38


class InvalidDocument(Error, ValueError):
    """A document or unit that cannot be stored."""


@dataclass(frozen=True)
class Unit:
    """One fact, and the names of the entities that it mentions. A date with no zone is in UTC."""

    text: str
    entities: Sequence[str]
    event_date: datetime | date | None = None
    embedding: Sequence[float] | None = None
    fact_type: str = DEFAULT_FACT_TYPE

    def __post_init__(self) -> None:
        _check_text(self.text, "a unit's text")
        if not isinstance(self.entities, list | tuple | set | frozenset):
            raise InvalidDocument("entities must be a list of names")
        if len(self.entities) > MAX_ENTITIES:
            raise InvalidDocument(f"a unit may have at most {MAX_ENTITIES} entities, not {len(self.entities)}")
        for name in self.entities:
            _check_text(name, "an entity name")
            if not 1 <= len(name.strip()) <= MAX_NAME_LENGTH:
                raise InvalidDocument(f"an entity name must be 1 to {MAX_NAME_LENGTH} characters long: {name[:40]!r}")
        if not isinstance(self.event_date, date | None):
            raise InvalidDocument("event_date must be a datetime or a date")
        if self.embedding is not None and not _is_vector(self.embedding):
            raise InvalidDocument("embedding must be a list of finite numbers, and not empty")
        _check_text(self.fact_type, "fact_type")
        if not 1 <= len(self.fact_type) <= MAX_FACT_TYPE_LENGTH:
            raise InvalidDocument(f"fact_type must be 1 to {MAX_FACT_TYPE_LENGTH} characters long")

    def as_json(self) -> dict[str, object]:
        when = self.event_date
        if when is not None:
            when = when if isinstance(when, datetime) else datetime.combine(when, time())
            when = when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
        return {
            "text": self.text,
            "entities": list(self.entities),
            "event_date": when and when.isoformat(),
            # PostgreSQL refuses a number too small for its 4-byte floats, instead of rounding it to 0.
            "embedding": None if self.embedding is None else [float(x) * (abs(x) > 1e-38) for x in self.embedding],
            # The default is left out, because the digests of stored units were made without it.
            **({} if self.fact_type == DEFAULT_FACT_TYPE else {"fact_type": self.fact_type}),
        }


@dataclass(frozen=True)
class Document:
    id: str
    chunks: Sequence[str]

    def __post_init__(self) -> None:
        _check_text(self.id, "a document id")
        if not 1 <= len(self.id.encode()) <= MAX_ID_BYTES:
            raise InvalidDocument(f"a document id must be 1 to {MAX_ID_BYTES} bytes long")
        if not isinstance(self.chunks, list | tuple):
            raise InvalidDocument("chunks must be a list of strings")
        check_size(len(self.chunks))
        for chunk in self.chunks:
            _check_text(chunk, "a chunk")
        if sum(len(chunk.encode()) for chunk in self.chunks) > MAX_DOCUMENT_BYTES:
            raise InvalidDocument("a document may be at most 64 MiB long; split it")


def check_size(units: int, pairs: int = 0) -> None:
    if units > MAX_UNITS:
        raise InvalidDocument(f"a document may have at most {MAX_UNITS:,} chunks and {MAX_UNITS:,} units; split it")
    if pairs > MAX_PAIRS:
        raise InvalidDocument(f"a document's units may make at most {MAX_PAIRS:,} pairs of entities; split it")


def _check_text(value: object, what: str) -> None:
    if not isinstance(value, str):
        raise InvalidDocument(f"{what} must be a string, not {repr(value)[:40]}")
    if "\0" in value:
        raise InvalidDocument(f"{what} contains a NUL character, which PostgreSQL cannot store")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidDocument(f"{what} contains half of a surrogate pair") from None


def _is_vector(values: Sequence[float]) -> bool:
    try:
        return len(values) > 0 and all(isinstance(x, Real) and abs(x) < _FLOAT4_MAX for x in values)
    except TypeError:
        return False
