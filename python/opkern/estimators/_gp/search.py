"""Maximising a likelihood with L-BFGS-B."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from opkern._validation import Array

Function: TypeAlias = Callable[[Array], tuple[float, Array]]  # a value and its gradient

_MOST_ITERATIONS = 1000
_MEMORY = 40  # past steps; with few parameters this makes it full BFGS
# A search that creeps along a ridge stops once so many iterations gain under so many tolerances.
_PATIENCE, _CREEP = 5, 5
_OVERSHOOT = 4.0  # how far past its bounds the function is still evaluated
_DIFFERENCE_STEP = 1e-3
_LEAST_CURVATURE = 1.0  # so that no step along a flat direction is much longer than its slope
# Rounding can defeat a line search near the optimum. One that fails at a greater slope than this,
# in nats per unit of θ and per observation, has not converged, unless its last iterations gained
# under that many nats: a period's slope stays steep very near its optimum.
_NEGLIGIBLE_SLOPE, _NEGLIGIBLE_GAIN = 1e-2, 0.1


class Optimum(NamedTuple):
    """The best point that a search found."""

    theta: Array
    value: float
    slope: Array
    converged: bool


def within_bounds(function: Function, low: Array, high: Array) -> Function:
    """The function less a penalty outside a box. Unlike bounds, that survives a rotation of θ."""

    def penalised(theta: Array) -> tuple[float, Array]:
        excess = theta - theta.clip(low, high)
        inside = np.abs(excess) <= _OVERSHOOT
        value, gradient = function(theta - excess + excess.clip(-_OVERSHOOT, _OVERSHOOT))
        return value - excess @ excess / 2, gradient * inside - excess

    return penalised


def tethered(function: Function, anchor: Array, stiffness: float) -> Function:
    """The function less a penalty on the distance from ``anchor``."""

    def penalised(theta: Array) -> tuple[float, Array]:
        (value, gradient), offset = function(theta), theta - anchor
        return value - stiffness * float(offset @ offset) / 2, gradient - stiffness * offset

    return penalised


def whitening(function: Function, theta: Array) -> Array:
    """R such that the function of z at ``theta + R z`` has a curvature of about 1 every way."""
    slope = function(theta)[1]
    steps = _DIFFERENCE_STEP * np.eye(len(theta))
    curvature = np.array([slope - function(theta + step)[1] for step in steps]) / _DIFFERENCE_STEP
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    root: Array = vectors / np.sqrt(np.maximum(np.abs(values), _LEAST_CURVATURE))
    return root


def maximise(
    function: Function,
    start: Array,
    tolerance: float,
    n_observations: int,
    root: Array | None = None,
) -> Optimum:
    """Climb until under ``tolerance`` is left to gain. ``root`` comes from ``whitening``.

    The function is -inf where it cannot be evaluated. Tolerances are absolute, since a change of
    units adds a constant to a log likelihood.
    """
    first_value, first_slope = function(start)
    best, best_value, best_slope = start, first_value, first_slope
    history = [first_value]
    # L-BFGS-B's first step has unit length, which this makes Newton's step.
    stretch = 1.0 if root is None else float(np.linalg.norm(first_slope @ root))

    def loss(z: Array) -> tuple[float, Array]:
        nonlocal best, best_value, best_slope
        theta = start + (z if root is None else stretch * (root @ z))
        value, slope = function(theta) if z.any() else (first_value, first_slope)
        if not (np.isfinite(value) and np.isfinite(slope).all()):
            return float(n_observations), np.zeros(len(z))  # worse than the start: it backs off
        if value > best_value:
            best, best_value, best_slope = theta, value, slope
        return first_value - value, -(slope if root is None else stretch * (slope @ root))

    def recent_gain() -> float:
        return best_value - history[-1 - _PATIENCE] if len(history) > _PATIENCE else np.inf

    def is_done() -> bool:
        whitened = best_slope if root is None else best_slope @ root
        return bool(whitened @ whitened / 2 < tolerance or recent_gain() < _CREEP * tolerance)

    def after_iteration(intermediate_result: OptimizeResult) -> None:
        history.append(best_value)
        if is_done():
            raise StopIteration

    if not np.isfinite(first_value):
        return Optimum(start, -np.inf, np.zeros(len(start)), False)
    if not is_done():
        options = {"maxiter": _MOST_ITERATIONS, "maxcor": _MEMORY, "ftol": 0, "gtol": 0}
        z = np.zeros(len(start))
        minimize(loss, z, jac=True, method="L-BFGS-B", callback=after_iteration, options=options)
    is_flat = np.abs(best_slope).max() < _NEGLIGIBLE_SLOPE * n_observations
    is_flat |= recent_gain() < _NEGLIGIBLE_GAIN
    converged = is_done() or (is_flat and len(history) <= _MOST_ITERATIONS)
    return Optimum(best, best_value, best_slope, converged)
