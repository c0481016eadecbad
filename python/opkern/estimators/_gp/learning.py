"""Learning a kernel's parameters and the noise, by maximum restricted likelihood.

An exact likelihood costs n³, so the search first runs on small blocks of near rows. Their optimum
is the start, and their curvature the metric, for the few costly evaluations that remain.
"""

from collections.abc import Callable, Collection
from functools import partial
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, Indices
from opkern.estimators._gp.data import Data, joint_system
from opkern.estimators._gp.geometry import block_count, cut, embed, spatial_order
from opkern.estimators._gp.objective import Objective
from opkern.estimators._gp.search import (
    Function,
    Optimum,
    maximise,
    tethered,
    whitening,
    within_bounds,
)
from opkern.estimators._gp.space import Space
from opkern.estimators._gp.starts import N_SMOOTH_STARTS, Starts
from opkern.estimators._system import System
from opkern.kernels._learnable import parameters
from opkern.kernels._rearrange import without_random_features
from opkern.kernels._sample import Sample
from opkern.kernels.base import Kernel

# Costs are those of one factorisation, in operations.
_EXACT_LIMIT = 5000**3 / 3
_BLOCK_COST = 1200**3 / 3
_WORTH_A_WARM_START = 500**3 / 3
_NEAR_BLOCKS = 16  # past the exact limit, the rest of the data adds little to a few parameters
_WARM_PIECES = 8
_MOST_WHITENED = 64  # parameters; the curvature costs one evaluation for each
# In nats. Under 0.01 no prediction changes visibly; where it is cheap, more digits are settled.
_FINE_TOLERANCE, _TOLERANCE, _WARM_TOLERANCE = 1e-4, 2e-3, 2e-2
_FEW_PARAMETERS = 20  # past these, tolerances grow as the optimum's own statistical error does
_TETHER = 0.2  # keeps what blocks cannot tell from drifting onto a plateau
_WORTH_A_SEARCH = 0.1
_FAR = 4.0  # from the centre, in natural logarithms
# A search has no known end, so each evaluation fills this much less of the bar than the last.
_PROGRESS_DECAY = 0.93


class Learned(NamedTuple):
    """The result of learning."""

    kernel: Kernel
    noise: Array
    method: Literal["exact", "blocks"]
    converged: bool


class _Found(NamedTuple):
    values: Array
    likelihood: float
    method: Literal["exact", "blocks"]
    converged: bool


def progress_of_search(call: running) -> Callable[[], None]:
    """A function that moves the call's bar on by one evaluation."""
    fractions = (1 - _PROGRESS_DECAY**step for step in count())

    def report() -> None:
        fraction = next(fractions)
        call.begin_part("learning", fraction, fraction)

    return report


class Learner(NamedTuple):
    """The settings of learning. ``report`` hears of each evaluation."""

    fixed: Collection[str]
    n_restarts: int
    seed: int
    run: _core.Run
    report: Callable[[], None]

    def learn(self, system: System, data: Data, noise: Array, has_noise: bool) -> Learned:
        """``noise`` is a start only if ``has_noise``."""
        # A force field would not turn with its molecule if each axis had its own noise.
        is_force_field = system.bound.shares_alpha and not system.bound.intercept_basis().size
        noise = noise[:1] if is_force_field and not np.ptp(noise) else noise
        data = data.merged(noise)[0] if "noise" in self.fixed else data
        kernel, T = system.bound.kernel, data.targets.n_outputs
        sample = Sample.observed(data.rows, None, data.targets.weights)
        space = Space(kernel, sample, noise, self.fixed, T if system.bound.n_outputs == 1 else 1)
        basis = joint_system(system).intercept_basis
        labelled = space.template.labelled
        exact = without_random_features(labelled)
        search = partial(self._search, space, data=data, basis=basis)
        if [path for path, _, _ in parameters(exact)] == list(space.template.positions):
            best = search(labelled, has_noise=has_noise)
        else:
            # Random features are offered the parameters of the kernel that they estimate. The
            # amplitude and the noise are learned again, to make up for what the features miss.
            of_exact = search(exact, has_noise=has_noise)
            as_given = search(labelled, has_noise=has_noise)
            space.given = of_exact.values
            best = max(search(labelled, has_noise=True), as_given, key=lambda f: f.likelihood)
        kernel = space.template.fill(best.values)
        return Learned(kernel, best.values[space.noise], best.method, best.converged)

    def _search(
        self, space: Space, labelled: Kernel, data: Data, basis: Array, has_noise: bool
    ) -> _Found:
        rng, starts = np.random.default_rng(self.seed), Starts(space, data, basis, self.run)
        objective = Objective(space, labelled, data, basis, self.run, starts.muting)
        if not space.parameters:
            return _Found(space.given, 0.0, "exact", True)
        scaled = starts.scaled()
        space.anchor(scaled[0])
        thetas = [space.encode(values) for values in (*scaled, starts.given(has_noise))]
        # A start may have equal noises or a diagonal B, and so cost less than what follows it.
        generic = thetas[0] + np.linspace(0.01, 0.02, len(thetas[0]))
        flops, size, _ = _core.exact_cost(objective.problem(generic), self.run)
        is_exact = flops <= _EXACT_LIMIT and size <= self.run.max_memory
        blocks: list[Indices] = []
        warm: list[Indices] = []
        if flops > _WORTH_A_WARM_START or not is_exact:
            order = spatial_order(embed(space.template.fill(scaled[0]), data.rows))
            if not is_exact:
                kept, blocks = self._sampled_blocks(order, flops, size)
                sampled = data.take(kept)
                objective = Objective(space, labelled, sampled, basis, self.run, starts.muting)
            warm = [piece for block in blocks or [order] for piece in _warm_pieces(block)]

        periodic = [space.encode(values) for values in starts.with_periods(scaled[0])]
        climb = _Climb(objective, thetas + periodic, blocks, warm, self.report)
        firsts = [climb.best_of(thetas)]
        # Scales under the rows' spacing let B fit the outputs' covariance at once, so such a start
        # can look best and lead nowhere. Small data then get a smooth start too.
        smooth = thetas[:N_SMOOTH_STARTS]
        is_coupled = any(parameter.rank for parameter in space.parameters)
        if is_coupled and not warm and not any(firsts[0] is theta for theta in smooth):
            firsts.append(climb.best_of(smooth))
        firsts += [climb.best_of(periodic)] if periodic else []
        firsts += [space.encode(starts.random(rng)) for _ in range(self.n_restarts)]
        best = max(map(climb.from_start, firsts), key=lambda optimum: optimum.value)
        values = space.decode(best.theta)
        if space.learned_noise is not None:
            values[space.noise] = objective.noise(best.theta)
        return _Found(values, best.value, "exact" if is_exact else "blocks", best.converged)

    def _sampled_blocks(
        self, order: Indices, flops: float, size: float
    ) -> tuple[Indices, list[Indices]]:
        """A bounded number of rows, and blocks as positions among those.

        Blocks of near rows show the short range. Thinned blocks, which each span eight times more
        than the last, show the long range.
        """
        n_blocks = block_count(len(order), flops, _BLOCK_COST, size, self.run)
        near = cut(order, n_blocks)
        # The golden ratio spreads the choice without falling in step with the order's splits.
        spread = np.argsort(np.arange(n_blocks) * 0.6180339887 % 1)
        blocks = [near[index] for index in np.sort(spread[:_NEAR_BLOCKS])]
        span = 1
        while span < n_blocks:
            span = min(8 * span, n_blocks)
            blocks.append(cut(order, n_blocks // span)[n_blocks // span // 3][::span])
        kept, positions = np.unique(np.concatenate(blocks), return_inverse=True)
        return kept, np.split(positions, np.cumsum([len(block) for block in blocks])[:-1])


def _warm_pieces(block: Indices) -> list[Indices]:
    if len(block) < 4 * _WARM_PIECES:
        return [block]
    return [*cut(block, _WARM_PIECES), block[::_WARM_PIECES]]


class _Climb:
    """The search from one start: on any ``warm`` blocks, and then on ``blocks``."""

    def __init__(
        self,
        objective: Objective,
        thetas: list[Array],
        blocks: list[Indices],
        warm: list[Indices],
        report: Callable[[], None],
    ) -> None:
        self._objective, self._blocks, self._warm, self._report = objective, blocks, warm, report
        self._size = objective.data.size
        reach, self._centre = objective.space.reach, thetas[0]
        self._low = np.minimum(thetas[0] - reach, np.min(thetas, axis=0))
        self._high = np.maximum(thetas[0] + reach, np.max(thetas, axis=0))

    def best_of(self, thetas: list[Array]) -> Array:
        values = [self._objective.value(theta, self._warm) for theta in thetas]
        return thetas[np.argmax(np.nan_to_num(values, nan=-np.inf))]

    def from_start(self, theta: Array) -> Optimum:
        final, rough = self._function(self._blocks), self._function(self._warm)
        slack = max(len(theta) / _FEW_PARAMETERS, 1)
        tolerance, root = slack * (_TOLERANCE if self._warm else _FINE_TOLERANCE), None
        if self._warm:
            near_start = tethered(rough, theta, _TETHER)
            theta = maximise(near_start, theta, slack * _WARM_TOLERANCE, self._size).theta
            root = whitening(rough, theta) if len(theta) <= _MOST_WHITENED else None
        best = maximise(final, theta, tolerance, self._size, root)
        while (better := self._off_plateau(best)) is not None:
            best = maximise(final, better, tolerance, self._size, root)
        return self._to_limit(best, tolerance)

    def _to_limit(self, optimum: Optimum, tolerance: float) -> Optimum:
        """Take the gain that is left where a parameter is heading for 0 or infinity.

        That gain is about the slope itself, and a search would collect it one unit at a time.
        """
        outward = np.sign(optimum.theta - self._centre) * np.isfinite(self._low)
        is_leaving = (np.abs(optimum.theta - self._centre) > _FAR) & (
            optimum.slope * outward > tolerance
        )
        if not is_leaving.any():
            return optimum
        trial = (optimum.theta + _FAR * outward * is_leaving).clip(self._low, self._high)
        value = self._objective.value(trial, self._blocks)
        return optimum._replace(theta=trial, value=value) if value > optimum.value else optimum

    def _off_plateau(self, optimum: Optimum) -> Array | None:
        """A better point, if a logarithm has stopped where its parameter no longer matters.

        Such a slope is tiny, and grows by e or e² with each unit back towards the centre.
        """
        theta, slope, offset = optimum.theta, optimum.slope, self._centre - optimum.theta
        is_stranded = np.isfinite(self._low) & (np.abs(offset) > _FAR) & (slope * offset > 0)
        for index in np.flatnonzero(is_stranded):
            distance = min(-np.log(abs(slope[index])), abs(offset[index]))
            for step in (distance, distance / 2) if distance > 1 else ():
                trial = theta.clip(self._low, self._high)
                trial[index] = theta[index] + np.copysign(step, offset[index])
                if self._objective.value(trial, self._blocks) > optimum.value + _WORTH_A_SEARCH:
                    return trial
        return None

    def _function(self, blocks: list[Indices]) -> Function:
        def evaluate(theta: Array) -> tuple[float, Array]:
            if blocks is self._blocks:
                self._report()
            return self._objective(theta, blocks)

        return within_bounds(evaluate, self._low, self._high)
