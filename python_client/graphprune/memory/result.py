"""What `retain` returns."""

from dataclasses import dataclass

MAX_NAMED = 100  # A result lists at most this many ids or fields.


@dataclass(frozen=True)
class RetainResult:
    documents_written: int
    chunks_written: int
    chunks_kept: int
    chunks_removed: int
    units_written: int
    documents_replaced: int = 0  # These were replaced by a later one with the same id, in the same load.
    replaced_ids: tuple[str, ...] = ()
