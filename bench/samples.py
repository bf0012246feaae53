"""What a measurement yields, and its files."""

import json
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

# Who is measured.
OURS, COLD, WORKER, PLAIN = "graphprune", "new connection", "worker", "no triggers"
HINDSIGHT, SWEEP, TAGGIT = "Hindsight", "sweep", "remove_orphaned_tags"
PROBING_SWEEP = "probing sweep"

# At what.
ONE, FEW, MANY, RESCAN = "one at a time, 20 times", "1% at once", "20% at once", "first rescan"
DOCUMENTS = "one at a time, 5 times"  # each sweep of the GraphRAG store takes seconds
SINGLES = {ONE: 20, DOCUMENTS: 5}
GRAPHRAG, TENTH = "graphrag", "graphrag-tenth"
WRITES, BULK_WRITES, IDLE, LAST_LOOK = "writes", "bulk_writes", "idle", "last_look"
RELINK = "relink"
BULK, RETAIN, TAGS_SET = "bulk SQL", "Hindsight's retain", "Django's `tags.set`"


@dataclass
class Sample:
    graph: str
    case: str
    who: str
    seconds: float = 0
    cut_off: bool = False
    delete_seconds: float = 0  # the writer's share, which `seconds` leaves out
    longest_batch: float = 0
    longest_step: float = 0  # in processor time
    rows_left: str = ""  # a checksum
    recall: float = 0
    megabytes: float = 0

    @contextmanager
    def timing(self, field: str = "seconds") -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            setattr(self, field, getattr(self, field) + time.perf_counter() - started)


class Samples(list[Sample]):
    def where(self, **fields: object) -> "Samples":
        return Samples(s for s in self if all(getattr(s, name) == value for name, value in fields.items()))

    def values(self, field: str = "seconds") -> list[float]:
        return [getattr(sample, field) for sample in self]

    def median(self, field: str = "seconds") -> float:
        return statistics.median(self.values(field))

    def with_the_faster_sweep(self) -> "Samples":
        """In each race, SWEEP is now whichever sweep took less time."""
        chosen = Samples(s for s in self if s.who not in (SWEEP, PROBING_SWEEP))
        for graph, case in {(s.graph, s.case) for s in self.where(who=SWEEP)}:
            sweeps = (self.where(graph=graph, case=case, who=who) for who in (SWEEP, PROBING_SWEEP))
            chosen += [replace(s, who=SWEEP) for s in min(filter(None, sweeps), key=Samples.median)]
        return chosen

    def save(self, path: Path) -> None:
        path.write_text(json.dumps([asdict(sample) for sample in self], indent=1))

    @classmethod
    def load(cls, path: Path) -> "Samples":
        return cls(Sample(**fields) for fields in json.loads(path.read_text())) if path.exists() else cls()


def duration(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 10 else f"{1000 * seconds:,.{int(seconds < 0.1)}f} ms"
