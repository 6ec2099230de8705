"""Observation 3: the rank bound Z = CF against the width."""

from collections.abc import Iterator, Sequence

from seesaw.catalogue.recipes import Recipe
from seesaw.catalogue.settings import with_settings
from seesaw.catalogue.traits import reads_attributes, steps_of
from seesaw.studies.findings import Answer, Finding, all_of, find, gap, untested
from seesaw.studies.lab import RATIOS, Arm, Lab

GRID = tuple(2**power for power in range(10))
_CLAIM = "Observation 3 (the score follows the rank, not the width)"


def rank(lab: Lab, recipes: dict[str, Recipe], grid: Sequence[int] = GRID) -> list[Finding]:
    sizes = sorted(set(grid))
    ratios = RATIOS[:1] if lab.setup.attributes.is_stand_in else RATIOS
    outcomes = lab.run(arm for item in recipes.items() for arm in _arms(*item, sizes, ratios))
    answers: list[Answer] = []
    evidence = []
    for method in recipes:
        widest = [o for r in sizes if (o := find(outcomes, method, ratio=1, dim=sizes[-1], rank=r))]
        if len(widest) < 2:
            continue
        by_rank = gap(widest[-1].correct, widest[0].correct)
        bounds = [outcome.arm.columns["rank"] for outcome in widest]
        square = [find(outcomes, method, ratio=1, dim=bound, rank=bound) for bound in bounds]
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
            f"for {method}, raising the bound from {bounds[0]} to {bounds[-1]} gives {by_rank}, "
            f"and widening at a fixed bound {100 * by_width:+.1f} at most"
        )
    if not evidence:
        return [untested(_CLAIM, "at least two sizes in the grid")]
    return [Finding(_CLAIM, all_of(*answers), "; ".join(evidence))]


def _arms(method: str, recipe: Recipe, sizes: list[int], ratios: Sequence[float]) -> Iterator[Arm]:
    """Every bound at every width, and at the largest width with fewer attributes too."""
    for ratio in ratios if reads_attributes(recipe) else ratios[:1]:
        for dim in sizes if ratio == 1 else sizes[-1:]:
            for bound in sizes:
                if len(steps_of(recipe)) <= bound <= dim:
                    bounded = with_settings(recipe, {"dim": dim, "rank": bound})
                    yield Arm(
                        method, bounded, ratio, columns={"ratio": ratio, "dim": dim, "rank": bound}
                    )
