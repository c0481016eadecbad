"""A request for posterior covariances, and its answer from one of the core's posteriors."""

from typing import NamedTuple

import numpy as np

from opkern import _core
from opkern._validation import Array, Rows, dense
from opkern.estimators._gp.sampling import Sources
from opkern.kernels._bound import BoundKernel
from opkern.kernels._gradients import split_leaf
from opkern.kernels._jet import Jet
from opkern.kernels.base import Kernel
from opkern.kernels.radial import Radial


class Query(NamedTuple):
    """What is asked at each point: the process or a part of it, or its Jacobian."""

    term: Kernel | None = None  # None is the whole kernel
    with_intercept: bool = True
    jacobian: bool = False
    blocks: bool = False  # a covariance matrix for each point, in place of variances
    extra_outputs: int = 0  # that the term has after those of the process


class Conditioned:
    """A posterior of the core, and the kernel on the rows that it compares queries with."""

    def __init__(self, posterior: _core.Posterior, bound: BoundKernel) -> None:
        self.posterior = posterior
        self._bound = bound

    def pointwise(self, query: Query, rows: Rows, run: _core.Run) -> Array:
        """Variances (m, S), or blocks (m, S, S); S is T, or d·T with outputs running fastest."""
        m, d = rows.shape
        bound, core = self._kernel_of(query)
        if not query.jacobian:
            points = bound.points_for(rows, is_query=False)
            found = self.posterior.covariance(
                core, bound.points, points, run, query.blocks, False, query.with_intercept
            )
        elif (split := split_leaf(bound.kernel, core.n_outputs)) and isinstance(split[0], Radial):
            (radial, B), points = split, bound.points_for(rows, is_query=False)
            found = self.posterior.gradient_covariance(
                radial._profile(), radial._scales(d), B, bound.points, points, run, query.blocks
            )
        else:  # each point once for each direction
            points = bound._twin.points(Jet(dense(rows).repeat(d, 0), np.tile(np.eye(d), (m, 1))))
            found = self.posterior.covariance(
                core, bound.points, points, run, d * query.blocks, True, False
            )
        return found.reshape(m, -1, found.shape[1]) if query.blocks else found.reshape(m, -1)

    def joint(self, query: Query, rows: Rows, run: _core.Run) -> Array:
        """The covariance of every output at every row, (mT, mT)."""
        bound, core = self._kernel_of(query)
        points = bound.points_for(rows, is_query=False)
        return self.posterior.covariance(core, bound.points, points, run, points.size, False, True)

    def sources(self, rows: Rows, run: _core.Run) -> Sources:
        """That covariance as a sum of independent ones, as small as its structure allows."""
        bound = self._bound
        points = bound.points_for(rows, is_query=False)
        if (found := self.posterior.sources(bound.core, bound.points, points, run)) is None:
            cov = self.joint(Query(), rows, run)
            return Sources(np.ones((1, 1)), cov[None], np.empty((len(cov), 0)))
        mixing, covariances, shared = found
        return Sources(mixing, covariances.reshape(-1, points.size, points.size), shared)

    def _kernel_of(self, query: Query) -> tuple[BoundKernel, _core.Kernel]:
        """The query's kernel on the training rows, and its node with every output."""
        bound = whole = self._bound
        kernel = whole.kernel if query.term is None else query.term
        rows = dense(whole.rows) if query.jacobian else whole.rows
        if kernel is not whole.kernel or rows is not whole.rows:
            bound = BoundKernel(kernel, rows)
        return bound, bound._twin.widened(whole.n_outputs + query.extra_outputs).core
