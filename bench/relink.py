"""The relink pass, and what a delete costs its writer when there are links."""

from dataclasses import dataclass, field

from bench.contestants import deleting
from bench.lab import Lab, Sample, Samples, collect, note
from bench.vectors import BANK, Clusters
from tests.hindsight.engine import bare_passes


@dataclass
class Relink:
    units: int
    results: dict[str, Samples] = field(default_factory=lambda: {"graphprune": Samples(), "Hindsight": Samples()})
    recall: dict[str, float] = field(default_factory=dict)


async def relink(lab: Lab) -> Relink:
    """Ten documents go, one at a time, and then one drain."""
    clusters = Clusters(20_000 if lab.full else 2_000)
    everyone = range(clusters.size)
    with lab.building("vectors") as conn:
        clusters.load(conn, everyone)
    numbers = range(0, 70 if lab.full else 14, 7)
    deleted = [10 * number + n for number in numbers for n in range(10)]

    outcome = Relink(clusters.size)
    for who, samples in outcome.results.items():
        for _ in range(lab.repeats):
            sample = Sample()
            with lab.copy("vectors") as copy:
                async with copy.attached() if who == "graphprune" else bare_passes(copy.dsn) as player:
                    for number in numbers:
                        with deleting(sample):
                            if who == "graphprune":
                                copy.delete([f"d{number}"])
                            else:
                                await player.enqueue_and_delete(BANK, [f"d{number}"])
                    with copy.measured(sample):
                        await (collect(player, sample) if who == "graphprune" else player.relink(BANK))
                if who not in outcome.recall:
                    outcome.recall[who] = clusters.recall(copy.conn, everyone, deleted)
            samples.all.append(sample)
        note(f"relink: {who} {samples}, recall {outcome.recall[who]:.3f}")
    return outcome
