"""Which factors of the length scales to try, when each costs a whole cross-validation."""

import math
from collections.abc import Callable

# Factors lie on a lattice, so that they do not follow the rounding that other units would bring.
_POINTS_PER_DOUBLING = 8
_STRIDE = 12  # points
_MOST_STRIDES = 8  # to either side
_SCOUTING_STRIDES = 5
_MOST_REFINEMENTS = 3
# In the error's logarithm: the gain that earns a further stride, or a refinement.
_STRIDE_GAIN, _REFINEMENT_GAIN = 5e-3, 0.02
EXPLAINS_LITTLE = math.log(0.8)


def explore_factors(log_error: Callable[[float], float], start: float) -> None:
    """Call ``log_error(factor)`` near its minimum: stride downhill from ``start``, and refine."""
    seen: dict[int, float] = {}
    origin = round(_POINTS_PER_DOUBLING * math.log2(start))

    def gain_at(point: int) -> float:
        before = min(seen.values(), default=math.inf)
        seen[point] = log_error(2.0 ** ((origin + point) / _POINTS_PER_DOUBLING))
        return before - seen[point]

    gain_at(0)
    for stride in range(1, _MOST_STRIDES + 1):
        gain = gain_at(-stride * _STRIDE)
        # Fine detail looks like noise until the scale is nearly short enough.
        scouting = stride < _SCOUTING_STRIDES and min(seen.values()) > EXPLAINS_LITTLE
        if not (gain > _STRIDE_GAIN or scouting):
            break
    if seen[0] == min(seen.values()):
        for stride in range(1, _MOST_STRIDES + 1):
            if not gain_at(stride * _STRIDE) > _STRIDE_GAIN:
                break
    for _ in range(_MOST_REFINEMENTS):
        if (point := _promising_point(seen)) is None:
            break
        gain_at(point)


def _promising_point(seen: dict[int, float]) -> int | None:
    """The middle of the gap beside the best point where a convex curve could fall furthest."""
    points, best = sorted(seen), min(seen, key=seen.__getitem__)
    index = points.index(best)
    if not 0 < index < len(points) - 1:
        return None
    left, right = points[index - 1], points[index + 1]

    def room(near: int, far: int) -> float:
        """How far the slope from ``far`` to the best point leads down, halfway to ``near``."""
        slope = (seen[far] - seen[best]) / abs(far - best)
        return slope * (abs(near - best) // 2) if abs(near - best) > 1 else 0.0

    gain, side = max((room(left, right), left), (room(right, left), right))
    return best + int((side - best) / 2) if gain > _REFINEMENT_GAIN else None
