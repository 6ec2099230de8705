"""The 95% interval of a difference that has several sources of variance."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from seesaw.arrays import Array


class Variance(NamedTuple):
    """One source's share, and the degrees of freedom with which it was estimated."""

    value: float
    freedom: float = np.inf

    @classmethod
    def of_mean(cls, values: Array) -> Self:
        """Return the variance of the values' mean. One value shows none."""
        count = len(values)
        return cls(float(values.var(ddof=1)) / count, count - 1) if count > 1 else cls(0.0)

    @classmethod
    def of_few_examples(cls, examples: int) -> Self:
        """Return an allowance that keeps a few examples which agree from looking certain."""
        return cls(2 / examples**2)


def margin(*sources: Variance, claims: int = 1) -> float:
    """Return half of the interval, by Student's t with Welch and Satterthwaite's freedom.

    For the best of several `claims`, Bonferroni's correction widens it.
    """
    total = sum(source.value for source in sources)
    if not total:
        return 0.0
    shares = sum((source.value / total) ** 2 / max(source.freedom, 1) for source in sources)
    return float(stdtrit(1 / max(shares, 1e-9), 1 - 0.025 / claims) * np.sqrt(total))
