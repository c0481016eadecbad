"""Variances from a summary of the data round each query, where there is too much to factorise.

A variance depends on where the observations are and how precise, not on their values. So close
observations can be merged into one of their total precision, as long as the posterior averages over
many such bins, and far ones can be merged much more. The summary is refined, both in range and in
detail, until the variances settle.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from opkern import _core
from opkern._validation import Array, Indices, Rows
from opkern.estimators._gp.bins import BinTree
from opkern.estimators._gp.data import Data, stack_rows
from opkern.estimators._gp.geometry import embed, spatial_order
from opkern.estimators._gp.query import Conditioned, Query
from opkern.estimators._system import System

_FIRST_COUNT = 200  # of the finest bins in a summary
_CELL_DEPTH = 5  # a cell, whose queries share a summary, holds 2⁵ of those bins,
_LEAST_CELL_ROWS = 64  # but is not split once it has under twice this many rows
_BINS_AVERAGED = 15  # a bin's variance is at least this many times the posterior's
_GROWTH = 2.5  # of the count, at each refinement, which also halves the bins
_SETTLED = 0.035  # the change of a variance at one refinement: 1.75% of a standard deviation
_PROBES = 8  # rows of a cell that must settle too, so that no query does by chance
_ADVANCE = 0.1  # the share of the rows whose work may be spent before it is earned
_OVERHEAD = 5e7  # of one summary, in operations


class _Cell(NamedTuple):
    rows: Indices
    depth: int
    queries: Indices


class Neighbourhoods:
    """``condition(data, run)`` gives the exact posterior for data whose weights are precisions."""

    def __init__(
        self,
        data: Data,
        noise: Array,
        system: System,
        condition: Callable[[Data, _core.Run], Conditioned],
    ) -> None:
        self._data, self._system, self._condition = data, system, condition
        self._points, self._precision = embed(system.bound.kernel, data.rows), 1 / noise
        self._order, self._search = spatial_order(self._points), KDTree(self._points)
        self._rank = np.argsort(self._order)
        # Outputs share a tree if their precisions are proportional, gaps included.
        groups: dict[bytes, list[int]] = {}
        for output in np.flatnonzero(self._precision.any(axis=0)).tolist():
            own = self._precision[:, output]
            groups.setdefault((own / own.max()).astype(np.float32).tobytes(), []).append(output)
        self._trees = []
        for outputs in groups.values():
            own = self._precision[:, outputs[0]]
            is_member = np.isin(np.arange(noise.shape[1]), outputs)
            self._trees.append((is_member, BinTree(self._points, own.nonzero()[0], own)))

    def pointwise(
        self, query: Query, rows: Rows, price: float, run: _core.Run
    ) -> tuple[Array, Indices]:
        """The answers, and the rows that did not settle at about ``price`` operations each.

        Each settled row earns that much work, so a hopeless case is given up early.
        """
        m, d = rows.shape
        width = (self._data.targets.n_outputs + query.extra_outputs) * (d if query.jacobian else 1)
        found, is_settled = np.empty((m, *[width] * (1 + query.blocks))), np.zeros(m, dtype=bool)
        spent = 0.0
        for cell, local in self._cells(rows, run):
            spent += _OVERHEAD
            pending, depth, count = cell.queries, cell.depth + _CELL_DEPTH, _FIRST_COUNT
            asked = stack_rows(self._probes(cell), rows[pending])
            before = _variances(local.pointwise(query, asked, run))
            while pending.size and count < len(self._points):
                depth, count = depth + 1, int(count * _GROWTH)
                summary = self._summary(cell, depth, count)
                problem = self._system.problem_on(summary.observations, summary.noise(1.0))
                flops, size, _ = _core.exact_cost(problem, run)
                work = _OVERHEAD + flops * (1 + 3 * len(before) * width / count)
                if spent + work > price * (_ADVANCE * m + len(cell.queries) + is_settled.sum()):
                    return found, np.flatnonzero(~is_settled)
                if work > price * (pending.size + _ADVANCE * m / 4) or 2 * size > run.max_memory:
                    break
                spent += work
                answers = self._condition(summary, run).pointwise(query, asked, run)
                after = _variances(answers)
                moved = np.max(np.abs(before - after) - _SETTLED * after, axis=1) > 0
                found[pending] = answers[_PROBES:]
                if not moved[:_PROBES].any():
                    moved[:_PROBES] = True  # they are asked again with what remains
                    is_settled[pending[~moved[_PROBES:]]] = True
                    pending, asked, after = pending[moved[_PROBES:]], asked[moved], after[moved]
                before = after
        return found, np.flatnonzero(~is_settled)

    def _cells(self, rows: Rows, run: _core.Run) -> Iterator[tuple[_Cell, Conditioned]]:
        """The largest cells whose bins are fine enough, each with the posterior of its summary."""
        # Coordinates are measured from the first row.
        places = embed(self._system.bound.kernel, stack_rows(self._data.rows[:1], rows))[1:]
        ranks = self._rank[self._search.query(places)[1]]
        stack = [_Cell(self._order, 0, np.arange(len(ranks)))]
        while stack:
            cell = stack.pop()
            half = len(cell.rows) // 2
            is_leaf = half < _LEAST_CELL_ROWS
            if is_leaf:
                cell = cell._replace(depth=len(self._points).bit_length())
            summary = self._summary(cell, cell.depth + _CELL_DEPTH, _FIRST_COUNT)
            local = self._condition(summary, run)
            if is_leaf or self._is_fine(cell, summary, local, run):
                yield cell, local
                continue
            is_first = ranks[cell.queries] < self._rank[cell.rows[half]]
            halves = (cell.rows[:half], is_first), (cell.rows[half:], ~is_first)
            stack += [_Cell(own, cell.depth + 1, cell.queries[s]) for own, s in halves if s.any()]

    def _probes(self, cell: _Cell) -> Rows:
        return self._data.rows[cell.rows[np.arange(_PROBES) * len(cell.rows) // _PROBES]]

    def _is_fine(self, cell: _Cell, summary: Data, local: Conditioned, run: _core.Run) -> bool:
        variances = local.pointwise(Query(), self._probes(cell), run).max(axis=0)
        _, precision, directions, _, _ = summary.targets
        assert precision is not None
        shares = precision * (
            variances if directions is None else directions**2 @ variances[:, None]
        )
        nearest = (own[own > 0][: 2**_CELL_DEPTH] for own in shares.T if own.any())
        return all(_BINS_AVERAGED * np.median(own) <= 1 for own in nearest)

    def _summary(self, cell: _Cell, depth: int, count: int) -> Data:
        place = self._points[cell.rows].mean(axis=0)
        chosen, precisions = [], []
        for outputs, tree in self._trees:
            rows, multiples = tree.around(place, depth, count)
            chosen.append(rows)
            precisions.append(self._precision[rows] * multiples[:, None] * outputs)
        observations = self._data.take(np.concatenate(chosen)).observations
        targets = observations.targets._replace(weights=np.vstack(precisions))
        return Data(observations._replace(targets=targets), None)


def _variances(found: Array) -> Array:
    return found if found.ndim == 2 else found.diagonal(axis1=1, axis2=2)
