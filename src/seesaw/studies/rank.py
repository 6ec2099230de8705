"""Observation 3: the rank bound Z = CF against the width."""

from collections.abc import Iterator, Sequence

from seesaw.method.base import Method
from seesaw.studies.findings import Answer, Finding, all_of, find, gap, untested
from seesaw.studies.lab import RATIOS, Arm, Lab

GRID = tuple(2**power for power in range(10))
_CLAIM = "Observation 3 (the score follows the rank, not the width)"


def rank(lab: Lab, methods: dict[str, Method], grid: Sequence[int] = GRID) -> list[Finding]:
    sizes = sorted(set(grid))
    ratios = RATIOS[:1] if lab.setup.attributes.is_stand_in else RATIOS
    outcomes = lab.run(arm for item in methods.items() for arm in _arms(*item, sizes, ratios))
    answers: list[Answer] = []
    evidence = []
    for name in methods:
        widest = [o for r in sizes if (o := find(outcomes, name, ratio=1, dim=sizes[-1], rank=r))]
        if len(widest) < 2:
            continue
        by_rank = gap(widest[-1].correct, widest[0].correct)
        bounds = [outcome.arm.columns["rank"] for outcome in widest]
        square = [find(outcomes, name, ratio=1, dim=bound, rank=bound) for bound in bounds]
        by_width = max(
            (
                wide.score - narrow.score
                for wide, narrow in zip(widest, square, strict=True)
                if narrow
            ),
            key=abs,
        )
        answers += [
            by_rank.is_positive,
            "holds" if by_rank.mean > abs(by_width) else "does not hold",
        ]
        evidence.append(
            f"for {name}, raising the bound from {bounds[0]} to {bounds[-1]} gives {by_rank}, "
            f"and widening at a fixed bound {100 * by_width:+.1f} at most"
        )
    if not evidence:
        return [untested(_CLAIM, "at least two sizes in the grid")]
    return [Finding(_CLAIM, all_of(*answers), "; ".join(evidence))]


def _arms(name: str, method: Method, sizes: list[int], ratios: Sequence[float]) -> Iterator[Arm]:
    """Yield every bound at every width, and at the largest width with fewer attributes too."""
    for ratio in ratios if method.traits.reads_attributes else ratios[:1]:
        for dim in sizes if ratio == 1 else sizes[-1:]:
            for bound in sizes:
                if len(method.steps) <= bound <= dim:
                    bounded = method.with_settings({"dim": dim, "rank": bound})
                    yield Arm(
                        name, bounded, ratio, columns={"ratio": ratio, "dim": dim, "rank": bound}
                    )
