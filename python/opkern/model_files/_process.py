"""The state of ``GaussianProcess``: its observations, or with centres their moments."""

from typing import Any, Literal

import numpy as np

from opkern._runtime import running
from opkern._validation import Array, as_choice, as_non_negative, as_outputs
from opkern.estimators import GaussianProcess
from opkern.estimators._gp.centred import CentredUncertainty
from opkern.estimators._gp.data import Data
from opkern.estimators._gp.uncertainty import Uncertainty
from opkern.estimators._observations import Observations, Targets, informative_rows
from opkern.estimators._solver import SolverOptions
from opkern.estimators._system import System
from opkern.kernels.base import as_kernel
from opkern.model_files._ridge import solution_attributes, solution_fields
from opkern.model_files._state import Function, State

_METHODS: tuple[Literal["exact", "neighbors", "centers"], ...] = ("exact", "neighbors", "centers")
_MEAN_TOLERANCE = 1e-3  # of the largest value; another basis changes the values altogether


def process_fields(model: GaussianProcess) -> dict[str, Any]:
    uncertainty = model._uncertainty
    fields = solution_fields(model) | {
        "noise": uncertainty.level,
        "fit_intercept": uncertainty.system.intercept_basis.size > 0,
        "solver_options": list(uncertainty.options),
        "terms": model._terms,
        "log_marginal_likelihood": model.log_marginal_likelihood_,
        "learning_method": model.learning_method_,
        "inference_method": model.inference_method_,
    }
    if isinstance(uncertainty, CentredUncertainty):
        return fields | {
            "has_directions": uncertainty.system.targets.directions is not None,
            "offset": uncertainty.offset,
            "moments": uncertainty._moments,
            "log_noise": uncertainty._log_noise,
        }
    data = uncertainty.data
    return fields | {
        "values": data.targets.values,
        "weights": data.targets.weights,
        "directions": data.targets.directions,
        "known_variances": data.known,
        "kept": data.observations.kept,
    }


def process_attributes(state: State, function: Function) -> dict[str, Any]:
    attributes = solution_attributes(state, function)
    method = as_choice(state.fields["inference_method"], "inference_method", _METHODS)
    data = (_centres if method == "centers" else _data)(state, function, attributes)
    noise = as_non_negative(state.array("noise", data.targets.values.shape[1]), "noise")
    system = System(function.bound.kernel, data.observations, state.value("fit_intercept", bool))
    options = SolverOptions.read(*state.value("solver_options", list))
    uncertainty: Uncertainty | CentredUncertainty
    if method == "centers":
        uncertainty = _with_moments(CentredUncertainty(system, noise, options), state, function)
    else:
        kernel, fit_intercept = system.bound.kernel, system.intercept_basis.size > 0
        uncertainty = Uncertainty(kernel, data, noise, fit_intercept, options, system)
        uncertainty.method = method
    is_learned = state.has("learning_method")
    return attributes | {
        "noise_": noise.copy(),
        "log_marginal_likelihood_": state.value("log_marginal_likelihood", float),
        "learning_method_": state.value("learning_method", str) if is_learned else None,
        "inference_method_": method,
        "_uncertainty": uncertainty,
        "_terms": [as_kernel(term, "terms") for term in state.value("terms", list)],
    }


def _centres(state: State, function: Function, attributes: dict[str, Any]) -> Data:
    """The centres, with one row of targets that only shows the form of an observation."""
    rows, T = function.bound.rows, len(function.intercept)
    directions = np.ones((1, T)) if state.value("has_directions", bool) else None
    values = np.zeros((1, T if directions is None else 1))
    targets = Targets(
        values, None, directions, attributes["_output_shape"], attributes["_output_names"]
    )
    names = state.names("input_names", rows.shape[1])
    return Data(Observations(rows, targets, rows, None, names), None)


def _with_moments(
    uncertainty: CentredUncertainty, state: State, function: Function
) -> CentredUncertainty:
    """The moments are in a basis that is computed again, so they must give the same mean."""
    bound, coefficients, intercept = function
    uncertainty.offset = state.floats("offset", len(intercept))
    uncertainty._moments = state.floats("moments", None, None)
    uncertainty._log_noise = state.value("log_noise", float)
    with running() as run:
        uncertainty, (solution, _) = uncertainty.with_chunks((), run)
        saved = bound.apply(bound.rows, coefficients, run)
        found = bound.apply(bound.rows, solution.coefficients, run)
    # For constant outputs, all but the intercept is rounding.
    scale = np.abs(saved).max() + 1e-9 * np.abs(intercept).max()
    if not np.abs(found - saved).max() <= _MEAN_TOLERANCE * scale:
        raise ValueError("moments do not give the mean that the model was fitted with")
    return uncertainty


def _data(state: State, function: Function, attributes: dict[str, Any]) -> Data:
    (n, T), rows, all_rows = function.coefficients.shape, function.bound.rows, attributes["X_fit_"]
    directions = state.floats("directions", n, T) if state.has("directions") else None
    values = as_outputs(state.array("values", n, T if directions is None else 1), name="values")

    def per_value(name: str) -> Array | None:
        return as_non_negative(state.array(name, *values.shape), name) if state.has(name) else None

    weights = per_value("weights")
    targets = Targets(
        values, weights, directions, attributes["_output_shape"], attributes["_output_names"]
    )
    is_gap = np.isnan(values)
    if np.any(is_gap != (weights is not None and weights == 0)):
        raise ValueError("values must be NaN exactly where weights is 0")
    if informative_rows(targets) is not None:
        raise ValueError("every row must have an observation")
    kept = None if all_rows is rows else state.indices("kept", n)
    if kept is not None and (np.any(np.diff(kept) <= 0) or kept[-1] >= all_rows.shape[0]):
        raise ValueError("kept must hold increasing positions in all_rows")
    names = state.names("input_names", rows.shape[1])
    return Data(Observations(rows, targets, all_rows, kept, names), per_value("known_variances"))
