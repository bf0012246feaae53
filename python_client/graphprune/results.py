"""What a run returns."""

from dataclasses import dataclass, field
from typing import Any

Report = dict[str, Any]  # A command prints its report either as JSON or as text for people.

COUNTERS = (
    "entities_examined",
    "orphan_entities_pruned",
    "stale_cooccurrences_pruned",
    "relink_units_processed",
    "relink_links_added",
    "orphan_cooccurrences_pruned",
    "entities_saved",
)
# The other counters are agent memory's.
CORE_COUNTERS = ("entities_examined", "orphan_entities_pruned", "entities_saved")


@dataclass(frozen=True)
class EntityPrunePassResult:
    entities_examined: int
    orphan_entities_pruned: int
    stale_cooccurrences_pruned: int
    queue_exhausted: bool
    orphan_cooccurrences_pruned: int = field(default=0, compare=False)
    entities_saved: int = field(default=0, compare=False)


@dataclass(frozen=True)
class RelinkPassResult:
    """Each counter has two names: the one that SQL and JSON use, and the shorter one that Hindsight uses."""

    relink_units_processed: int
    relink_links_added: int
    queue_exhausted: bool

    @property
    def units_processed(self) -> int:
        return self.relink_units_processed

    @property
    def links_added(self) -> int:
        return self.relink_links_added


@dataclass(frozen=True)
class RunResult:
    prune: EntityPrunePassResult
    relink: RelinkPassResult
    seconds: float
    errors: tuple[str, ...]

    @property
    def queues_drained(self) -> bool:
        return self.prune.queue_exhausted and self.relink.queue_exhausted

    @property
    def counters(self) -> dict[str, int]:
        fields = vars(self.prune) | vars(self.relink)
        return {name: fields[name] for name in COUNTERS}
