"""A candidate kernel on the training data, at any factor of its automatic length scales."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from opkern import _core
from opkern._validation import Array, Indices, Rows, is_auto
from opkern.estimators._backend import Backend
from opkern.estimators._centres import CentredFit
from opkern.estimators._cv.grid import Grid
from opkern.estimators._noise import automatic_alpha, noise_of
from opkern.estimators._observations import Observations, Targets, informative_rows
from opkern.estimators._solver import SolverOptions
from opkern.estimators._stream import LocalStream, Stream
from opkern.estimators._system import System
from opkern.kernels.base import Kernel

_Kernel = TypeVar("_Kernel", bound=Kernel)

_QUERY_ROWS = 2**14


class Settings(NamedTuple):
    """What every fit of one search shares."""

    fit_intercept: bool
    centers: Any
    grid: Grid
    per_output: bool  # each output chooses its own alpha
    options: SolverOptions
    backend: Backend
    run: _core.Run


class Model(NamedTuple):
    """One fit."""

    system: System  # on the training rows, or on the centres
    solution: _core.Solution

    def predict(self, rows: Rows, run: _core.Run) -> Array:
        values = self.system.bound.apply(rows, self.solution.coefficients, run)
        return values + self.solution.intercept


class Candidate:
    """Rows are numbered as in the user's ``X``.

    Attributes
    ----------
    targets
        Of every row.
    survey
        The kernel, adapted once to all the data, on the observations or, with centres, on a sample.
    unit
        The survey's alpha, for each column of y, of which the grid's are multiples.
    scalable
        Whether it has an "auto" length scale.
    """

    def __init__(
        self, kernel: Kernel, X: Any, y: Any, weights: Any, directions: Any, settings: Settings
    ) -> None:
        self.settings = settings
        self._given = kernel = kernel._with_positions(X)
        self._data = X, y, weights, directions
        if settings.centers is None:
            observations = Observations.read(kernel, *self._data)
            self.survey = System.adapted(kernel, observations, settings.fit_intercept)
            is_whole = observations.kept is None
        else:
            self.survey, is_whole = self._centred(kernel, self._stream).survey, False
        self.targets = self.survey.targets if is_whole else self._stream.all_targets
        self.unit = self._unit_of(self.survey)
        self.scalable = any(_automatic_scales(kernel, self.survey.bound.kernel))

    def scaled(self, factor: float) -> tuple[System, Array]:
        """``survey`` and ``unit``, with each automatic length scale multiplied."""
        if factor == 1:
            return self.survey, self.unit
        kernel = _scaled(self._given, self.survey.bound.kernel, factor)
        system = System(kernel, self.survey.observations, self.settings.fit_intercept)
        return system, self._unit_of(system)

    def sample(self, rows: Indices) -> "Candidate":
        """The same kernel, adapted to some of the rows."""
        values, weights, directions, _, _ = self.targets.take(rows)
        return Candidate(self._given, self.rows(rows), values, weights, directions, self.settings)

    def rows(self, indices: Indices) -> Rows:
        return self._stream.rows(indices)

    def fit_all(self, system: System, alpha: float | Array) -> Model:
        """The fit that ``KernelRidge`` makes, for a result of ``scaled``."""
        if self.settings.centers is not None:
            return self._fit_centres(system.bound.kernel, self._stream, alpha)
        return self._solve(system, alpha)

    def fit(self, kernel: Kernel, rows: Indices, targets: Targets, alpha: Array) -> Model:
        """The fit to other targets, on some rows."""
        stream = self._stream.restricted(rows, targets)
        if self.settings.centers is not None:
            return self._fit_centres(kernel, stream, alpha)
        system = System(kernel, stream.take(slice(None)), self.settings.fit_intercept)
        return self._solve(system, alpha)

    def predict(self, model: Model, rows: Indices) -> Array:
        """Shaped as those rows' values, so along their directions if they have any."""
        parts = np.split(rows, range(_QUERY_ROWS, len(rows), _QUERY_ROWS))
        values = np.vstack([model.predict(self.rows(part), self.settings.run) for part in parts])
        return self.read_along(values, rows)

    def read_along(self, vectors: Array, rows: Indices) -> Array:
        """The function's values at some rows, as those rows observe it."""
        if self.targets.directions is None:
            return vectors
        readings: Array = (vectors * self.targets.directions[rows]).sum(axis=1, keepdims=True)
        return readings

    @cached_property
    def _stream(self) -> LocalStream:
        return LocalStream(self._given, *self._data)

    def _unit_of(self, system: System) -> Array:
        automatic = automatic_alpha(system, system.diagonal(self.settings.run))
        return self.settings.grid.unit(automatic * self.targets.mean_weight)

    def _solve(self, system: System, alpha: float | Array) -> Model:
        *_, options, backend, run = self.settings
        return Model(system, backend.solve(system, noise_of(alpha, system.targets), options, run))

    def _centred(self, kernel: Kernel, stream: Stream) -> CentredFit:
        fit_intercept, centers, *_, options, _, run = self.settings
        return CentredFit(kernel, stream, centers, fit_intercept, options.seed, run)

    def _fit_centres(self, kernel: Kernel, stream: LocalStream, alpha: float | Array) -> Model:
        *_, options, backend, run = self.settings
        fit = self._centred(kernel, backend.spread(kernel, stream))
        alpha = np.maximum(alpha, fit.least_alpha(fit.survey.diagonal(run)))
        return Model(fit.centres, fit.solve(alpha, options, run))


def observed_rows(targets: Targets) -> Indices:
    """The rows that tell something about the function."""
    kept = informative_rows(targets)
    return np.arange(len(targets.values)) if kept is None else kept


def _automatic_scales(given: Kernel, adapted: Kernel) -> Iterator[bool]:
    """For each "auto" length scale, whether any column varies, so that it matters."""
    if is_auto(getattr(given, "length_scale", None)):
        yield bool(np.isfinite(adapted.length_scale).any())
    for name, part in given._parts():
        yield from _automatic_scales(part, adapted._part(name))


def _scaled(given: Kernel, adapted: _Kernel, factor: float) -> _Kernel:
    changes = {name: _scaled(part, adapted._part(name), factor) for name, part in given._parts()}
    if is_auto(getattr(given, "length_scale", None)):
        changes["length_scale"] = factor * adapted.length_scale
    return adapted._replace(**changes)
