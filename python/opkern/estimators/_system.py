"""A kernel on its observations: all of ``(J + diag(s)) c + U b = y`` but the noise s."""

from collections.abc import Callable

import numpy as np

from opkern import _core
from opkern._validation import Array, Indices, as_flag
from opkern.estimators._merging import Merged
from opkern.estimators._neighbours import nearest_predecessors, search_coordinates
from opkern.estimators._observations import Observations, Targets
from opkern.estimators._solver import SolverOptions
from opkern.kernels._bound import BoundKernel
from opkern.kernels._centring import with_centred_linear_terms
from opkern.kernels.base import Kernel

_LARGEST_VALUE = 1e290  # of a kernel; past it sums overflow, and coefficients underflow
_NOISELESS = 1e-100  # noise under this stands for alpha = 0


class System:
    """An adapted kernel, checked against the observations that it is to fit.

    Attributes
    ----------
    bound
        The kernel on the observed rows, which predicts.
    core
        The kernel that is solved with. It is ``k·I`` for a scalar kernel with directions.
    intercept_basis
        (core.n_outputs, q), with q = 0 if there is no intercept.
    """

    def __init__(self, kernel: Kernel, observations: Observations, fit_intercept: bool) -> None:
        as_flag(fit_intercept, "fit_intercept")
        self.observations = observations
        self.targets = observations.targets
        self.bound = BoundKernel(kernel, observations.rows)
        self._check_outputs()
        self.core = self.bound.core
        self.intercept_basis = (
            self.bound.intercept_basis() if fit_intercept else np.empty((self.bound.n_outputs, 0))
        )
        if self.targets.directions is not None and self.bound.n_outputs < self.targets.n_outputs:
            identity = np.eye(self.targets.n_outputs)
            self.core = _core.separable(self.core, identity)
            self.intercept_basis = identity if self.intercept_basis.size else identity[:, :0]

    @classmethod
    def adapted(cls, kernel: Kernel, observations: Observations, fit_intercept: bool) -> "System":
        """For a kernel as the user gave it."""
        kernel, rows = observations.adapt(kernel), observations.rows
        if as_flag(fit_intercept, "fit_intercept"):
            centred = with_centred_linear_terms(kernel, rows)
            # An intercept that the data leave open is 0, and so absorbs nothing.
            if centred is not kernel and observations.targets.reach_every_output():
                kernel = centred
        return cls(kernel, observations, fit_intercept)

    def __reduce__(self) -> tuple[object, ...]:
        return System, (self.bound.kernel, self.observations, bool(self.intercept_basis.size))

    def diagonal(self, run: _core.Run) -> Array:
        """The diagonal of J: (n, T), or (n, 1) for a scalar kernel or with directions."""
        core, points = self.core, self.bound.points
        if self.targets.directions is not None:
            core = _core.scalar_reduction(core)
            directions = _core.Points(self.targets.directions)
            points = _core.Points.nested(points.size, [points, directions])
        diagonal = _core.diagonal(core, points, run)
        if (largest := diagonal.max()) > _LARGEST_VALUE:
            raise ValueError(
                f"the kernel overflows on these inputs, where it reaches {largest:.3g}; "
                "rescale X or the kernel."
            )
        return diagonal.reshape(len(self.targets.values), -1)

    def problem(self, noise: Array) -> _core.Problem:
        """The core's problem, for noise shaped as the targets' values."""
        return self._problem(self.bound.points, self.targets, noise)

    def problem_on(self, others: Observations, noise: Array) -> _core.Problem:
        """The same for other observations of the same outputs."""
        points = self.bound.points_for(others.rows, is_query=False)
        return self._problem(points, others.targets, noise)

    def solve(
        self,
        noise: Array,
        options: SolverOptions,
        run: _core.Run,
        multiplier: Callable[[BoundKernel], Callable[[Array], Array]] | None = None,
        remote_threads: int = 1,
    ) -> _core.Solution:
        """The exact fit. ``multiplier``, if given, makes what multiplies by a kernel elsewhere."""
        # Without noise, repeats make the matrix singular, and finding its null space costs n³.
        if noise.min() < _NOISELESS and (merged := Merged.of(self.observations, noise)):
            system = System(self.bound.kernel, merged.observations, bool(self.intercept_basis.size))
            solution = system.solve(merged.noise, options, run, multiplier, remote_threads)
            solution.coefficients = merged.spread(solution.coefficients)
            solution.singular |= bool(
                np.count_nonzero(merged.shares) > np.isfinite(merged.noise).sum()
            )
            return solution
        search = self.neighbour_search(run)
        multiply = None if multiplier is None else multiplier(self.bound)
        return _core.solve(self.problem(noise), run, *options, search, multiply, remote_threads)

    def neighbour_search(self, run: _core.Run) -> Callable[[Indices, int], Indices]:
        """The function that the core's preconditioner asks for near rows."""

        def neighbours(order: Indices, count: int) -> Indices:
            coordinates = search_coordinates(self.bound.kernel, self.bound.rows)
            if coordinates is None:
                return order[:0]
            return nearest_predecessors(coordinates[order], count, run.threads)

        return neighbours

    def _problem(self, points: _core.Points, targets: Targets, noise: Array) -> _core.Problem:
        return _core.Problem(
            self.core, points, targets.values, noise, self.intercept_basis, targets.directions
        )

    def _check_outputs(self) -> None:
        targets, T = self.targets, self.bound.n_outputs
        if T not in (1, targets.n_outputs):
            name = "y" if targets.directions is None else "directions"
            shape = (self.observations.all_rows.shape[0], *targets.output_shape)
            raise ValueError(
                f"kernel has {T} outputs, with values of shape ({T}, {T}), but {name} has shape "
                f"{shape}; give {name} {T} columns, or size the kernel (its B, if it has one) "
                f"for {targets.n_outputs}."
            )
        if T == 1 and targets.weights is not None:
            unseen = np.flatnonzero(~targets.weights.any(axis=0)).tolist()
            if unseen:
                raise ValueError(
                    f"y is never observed in {targets.describe(unseen)}, and a scalar kernel fits "
                    "each output alone; drop what is not observed, or couple the outputs with "
                    "Separable(kernel, B)."
                )
