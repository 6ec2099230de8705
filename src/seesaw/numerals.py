"""Numbers as people write them."""

import math

_PLAIN = 1e-6, 1e15  # beyond these, the zeros would be harder to count than an exponent is to read


def written(value: float, digits: int = 4, *, signed: bool = False) -> str:
    """Write so many significant digits, and all of the whole part, as in 77,183 and 0.05487."""
    sign = "+" if signed else ""
    if not _PLAIN[0] <= abs(value) < _PLAIN[1]:
        return f"{value:{sign}z.{digits}g}"
    places = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    text = f"{value:{sign},.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text
