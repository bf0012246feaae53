"""One graph, several deletes, and contestants that each remove the garbage in a copy of their own."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from bench.lab import Copy, Lab, Size, note
from bench.samples import FEW, MANY, RESCAN, SINGLES, Sample, Samples, duration

# Deletes these items, and then removes the garbage. With no items, it must find the garbage by itself.
Play = Callable[[list[Any], Sample], Awaitable[None]]
Contestant = Callable[[Copy], AbstractAsyncContextManager[Play]]
Delete = Callable[[Copy, list[Any]], None]

SHARES = {FEW: 0.01, MANY: 0.2, RESCAN: 0.01}
SHORT = 1.0  # seconds; long runs vary least, and are not repeated


@dataclass
class Race:
    lab: Lab
    size: Size
    graph: str
    template: str
    order: list[Any]  # in which items are deleted
    delete: Delete
    checksum: str  # a query over the rows that are left
    cases: Mapping[str, Mapping[str, Contestant]]

    async def measure(self, chosen: Collection[str]) -> Samples:
        samples = Samples()
        for case, contestants in self.cases.items():
            for who in filter(chosen.__contains__, contestants):
                runs = Samples()
                while len(runs) < self.size.runs and sum(runs.values()) < SHORT:
                    runs.append(await self._run(case, who))
                cut_off = "more than " if runs[0].cut_off else ""
                note(f"{self.template}, {case}: {who} {cut_off}{duration(runs.median())}")
                samples += runs
        return samples

    async def _run(self, case: str, who: str) -> Sample:
        warm_ups, rest = self.order[: self.size.warm_ups], self.order[self.size.warm_ups :]
        if case in SINGLES:
            deletes = [[item] for item in rest[: SINGLES[case]]]
        else:
            deletes = [rest[: int(SHARES[case] * len(self.order))]]
        sample = Sample(self.graph, case, who)
        with self.lab.copy(self.template) as copy:
            if case == RESCAN:
                self.delete(copy, deletes[0])  # before the contestant is there to see it
                deletes = [[]]
            async with self.cases[case][who](copy) as play:
                with copy.busy():
                    for item in warm_ups:
                        await play([item], Sample(self.graph, "warm-up", who))
                    for items in deletes:
                        await play(items, sample)
            if not sample.cut_off:
                sample.rows_left = copy.value(self.checksum)
        return sample


def check_rows(samples: Samples) -> None:
    """After the same delete, all who finished must have left the same rows. A rescan follows the delete of 1%."""
    first: dict[tuple[str, str], Sample] = {}
    for sample in samples.where(cut_off=False):
        other = first.setdefault((sample.graph, FEW if sample.case == RESCAN else sample.case), sample)
        if sample.rows_left != other.rows_left:
            raise SystemExit(
                f"on {sample.graph}, {sample.who} ({sample.case}) left {sample.rows_left}, "
                f"but {other.who} ({other.case}) left {other.rows_left}"
            )
