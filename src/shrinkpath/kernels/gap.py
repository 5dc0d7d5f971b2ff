"""The duality gap of fits under a sum of kinks and an elastic net."""

from numpy import ndarray

from .compile import in_place
from .optimality import pull

ERROR, SIZE, PULL, MISFIT = range(4)
_ROUNDING = 1e-15  # of a gradient, as columns are of unit size and the slopes sum to about 1


@in_place
def audit(
    fits: tuple[ndarray, ndarray, ndarray, ndarray],
    kinks: tuple[ndarray, ndarray, ndarray],
    terms: tuple[ndarray, ndarray, ndarray, ndarray],
    alphas: ndarray,
    unit: float,
    out: ndarray,
) -> None:
    """For each fit: its relative gap, the size that this is relative to, and its largest pull.

    `kinks` are the left slopes, the right ones and the give. The size is the objective, less
    what gross outliers add to it. Where kinks give, a dual that is slightly off adds only its
    square to the gap; the misfit is the relative gap with the first power in its place.
    """
    points, duals, distances, gradients = fits
    (left, right, give), (l1, l2, lower, upper) = kinks, terms
    for t in range(alphas.size):
        loss = size = gap = rest = worst = bent = 0.0
        for i in range(duals.shape[1]):
            distance, low, high = distances[t, i], left[i], right[i]
            slope = high if distance > 0 else low
            loss += slope * distance
            size += min(slope * distance, abs(slope) * 100 * unit)
            straight = (slope - duals[t, i]) * distance
            gap += straight
            if give[i]:
                bent += max(straight - distance * distance / (2 * give[i]), 0.0)
            rest += give[i] * duals[t, i] ** 2 / 2
        extent = unit
        for j in range(points.shape[1]):
            value = abs(points[t, j])
            rest += alphas[t] * value * (l1[j] + l2[j] * value / 2)
            extent += value
        size += rest + 1e-7 * unit
        for j in range(points.shape[1]):
            lasso, ridge = alphas[t] * l1[j], alphas[t] * l2[j]
            force = abs(pull(points[t, j], gradients[t, j], lasso, ridge, lower[j], upper[j]))
            if force > _ROUNDING:  # by convexity, it gains at most the pull times its move
                gap += force * min(2 * size / lasso, force / (2 * ridge), extent)
                worst = max(worst, force)
        out[ERROR, t] = (min(gap - bent, loss + rest) - 3e-15 * extent) / size
        out[MISFIT, t] = (min(gap, loss + rest) - 3e-15 * extent) / size
        out[SIZE, t], out[PULL, t] = size, worst
