"""Where a search for the parameters may start: the given values, and some scaled to the data."""

import numpy as np
from numpy.typing import NDArray

from opkern import _core
from opkern._moments import mean_and_variance
from opkern._validation import Array
from opkern.estimators._gp.data import Data, rough_intercept
from opkern.estimators._gp.objective import noise_per_variance
from opkern.estimators._gp.periods import strongest_period
from opkern.estimators._gp.space import Parameter, Space
from opkern.kernels._bound import BoundKernel
from opkern.kernels._learnable import Kind

# Pairs: the length scales' multiple of the data's spread, and the noise's share of y's variance.
_SCALED = ((1.0, 0.1), (1.0, 0.003), (0.3, 0.3), (0.3, 0.01), (0.1, 0.1), (0.03, 0.05))
N_SMOOTH_STARTS = 4  # the first of those
_AUTO_NOISE_SHARE = 0.03
_STAGGER = 0.4  # between length scales that would otherwise be equal, and could never part
_SAME_PEAK = 0.25  # in cycles across the data
_PROBE_ROWS = 128
_MUTING = 1e12


class Starts:
    """Vectors of values in which the kernel's variance is about that of y.

    Attributes
    ----------
    muting
        Noise to add while learning. A constant output has an unbounded likelihood, for which a
        search would give up the length scales that it shares with the others.
    """

    def __init__(self, space: Space, data: Data, intercept_basis: Array, run: _core.Run) -> None:
        self._space, self._run, self._values = space, run, data.targets.values
        self._rows = data.rows[:: -(-data.rows.shape[0] // _PROBE_ROWS)]
        variances, T = _output_variances(data, intercept_basis), data.targets.n_outputs
        is_constant = variances == 0
        is_alone = T == 1 or any(scale.positions.shape == (T, T) for _, scale, _ in space.terms)
        if is_alone or is_constant.all():
            self._variances = np.where(is_constant, _constant_variances(data), variances)
        else:
            self._variances = np.where(is_constant, variances[~is_constant].mean(), variances)
        to_noise = noise_per_variance(data, len(space.noise))
        self._noise_unit = to_noise @ self._variances
        self.muting = to_noise @ (_MUTING * self._variances * (is_constant & is_alone))

    @property
    def _lengths(self) -> list[tuple[Parameter, Array]]:
        return [(p, p.spread) for p in self._space.parameters if p.spread is not None]

    def given(self, has_noise: bool) -> Array:
        """The user's values; what the user left open is scaled to the data."""
        space = self._space
        values = space.given.copy()
        if all(np.allclose(values[p.positions], s, atol=0) for p, s in self._lengths):
            self._set_lengths(values, 1.0)
        self._match_variances(values, keep_given=True)
        if space.learned_noise is not None:
            least = 1e-9 * self._noise_unit  # far under the floor, its logarithm has no slope
            automatic = _AUTO_NOISE_SHARE * self._noise_unit
            values[space.noise] = np.maximum(values[space.noise], least) if has_noise else automatic
        return values

    def scaled(self) -> list[Array]:
        """The first is the centre of the search."""
        return [self._scaled(multiple, share) for multiple, share in _SCALED]

    def with_periods(self, values: Array) -> list[Array]:
        """These values with the data's strongest cycle as a period, if that is far from theirs.

        The cycle may be a harmonic, so its multiples are offered too.
        """
        found = []
        for parameter in self._space.parameters:
            if (x := parameter.column) is None or len(x) != len(self._values):
                continue
            period, given = strongest_period(x, self._values), values[parameter.positions].item()
            if period is not None and abs(1 / period - 1 / given) * np.ptp(x) > _SAME_PEAK:
                for multiple in (1, 2, 3):
                    found.append(values.copy())
                    found[-1][parameter.positions] = multiple * period
        return found

    def random(self, rng: np.random.Generator) -> Array:
        """One for a restart."""
        values = self._space.given.copy()
        self._set_lengths(values, 10 ** rng.uniform(-1.5, 0.3))
        for parameter in self._space.parameters:
            if parameter.kind in (Kind.LENGTH, Kind.POSITIVE, Kind.SCALE):
                values[parameter.positions] *= rng.lognormal(0, 0.5, parameter.positions.shape)
        return self._finished(values, 10 ** rng.uniform(-3, 0))

    def _scaled(self, multiple: float, noise_share: float) -> Array:
        values = self._space.given.copy()
        self._set_lengths(values, multiple)
        return self._finished(values, noise_share)

    def _finished(self, values: Array, noise_share: float) -> Array:
        self._match_variances(values, keep_given=False)
        if self._space.learned_noise is not None:
            values[self._space.noise] = noise_share * self._noise_unit
        return values

    def _set_lengths(self, values: Array, multiple: float) -> None:
        for index, (parameter, spread) in enumerate(self._lengths):
            twins = sum(np.array_equal(spread, other) for _, other in self._lengths[:index])
            values[parameter.positions] = spread * multiple * _STAGGER**twins

    def _match_variances(self, values: Array, keep_given: bool) -> None:
        """Give each term an equal share of each output's variance, as nearly as it can take."""
        for template, scale, share in self._space.terms:
            if keep_given and scale.is_given:
                continue
            bound = BoundKernel(template.fill(values), self._rows)
            diagonal = _core.diagonal(bound.core, bound.points, self._run)
            own = diagonal.reshape(-1, bound.n_outputs).sum(axis=0) / self._rows.shape[0]
            own = own + np.zeros(len(self._variances))  # a scalar term serves every output
            if (reached := own > 0).any():
                ratios = share * self._variances[reached] / own[reached]
                values[scale.positions] *= _factors(scale, ratios, reached)


def _factors(scale: Parameter, ratios: Array, reached: NDArray[np.bool_]) -> Array:
    """``ratios`` are for the outputs that the term reaches."""
    common: Array = np.exp(np.log(ratios).sum() / len(ratios))
    if scale.positions.shape != (len(reached), len(reached)):
        return common
    roots = np.full(len(reached), np.sqrt(common))
    roots[reached] = np.sqrt(ratios)
    return np.outer(roots, roots)


def _output_variances(data: Data, intercept_basis: Array) -> Array:
    """What the intercept leaves of each output, (T,)."""
    values, _, directions, _, _ = data.targets
    seen = ~np.isnan(values)
    if directions is not None:
        rest = values[:, 0] - directions @ rough_intercept(data.targets, intercept_basis)
        return np.full(directions.shape[1], np.sum(rest**2) / np.sum(directions**2))
    means, variances = mean_and_variance(values, seen.astype(np.float64))
    if intercept_basis.shape[1] < len(intercept_basis):
        misfit = means - rough_intercept(data.targets, intercept_basis)
        variances += seen.any(axis=0) * misfit**2
    return variances


def _constant_variances(data: Data) -> Array:
    """For outputs that do not vary: nearly 0, unless there is too little data to tell."""
    values = data.targets.values
    sizes = np.nan_to_num(values**2).max(axis=0)
    shares = np.where(np.count_nonzero(~np.isnan(values), axis=0) > 1, 1e-16, 1.0)
    return shares * np.where(sizes > 0, sizes, 1.0)
