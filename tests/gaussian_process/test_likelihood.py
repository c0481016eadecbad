"""The likelihood against the dense formula, and its gradient against finite differences."""

import numpy as np
import pytest

from opkern import GaussianProcess
from opkern import kernels as k
from opkern._runtime import running
from opkern.estimators._gp import objective as objective_module
from opkern.estimators._gp.data import Data, joint_system
from opkern.estimators._gp.objective import Objective
from opkern.estimators._gp.space import Space
from opkern.estimators._system import System
from opkern.kernels._rearrange import without_random_features
from opkern.kernels._sample import Sample
from support import reference
from support.catalogue import B2, B3, CATALOGUE, CYCLES, GRID, SCALES, Entry, molecules, tasks
from support.checks import assert_close, finite_differences
from support.reference.process import Process

_ATOMS = k.Warped(k.Matern([0.6] * 6), k.InverseDistances())
KERNELS = CATALOGUE | {
    "rank-one": Entry(k.Separable(k.Matern(1.0), B3, rank=1)),
    "task-rank-one": Entry(k.Task(B3, rank=1), tasks),
    "diagonal": Entry(k.Separable(k.Matern(SCALES), np.diag([1.0, 2.0]))),
    "many-outputs": Entry(k.Separable(k.Matern(1.0), np.eye(11) + 0.5, rank=1)),
    "two-couplings": Entry(k.Separable(k.Matern(1), B2) * (2 * k.Separable(k.Gaussian(2), B2))),
    "coupling-squared": Entry(k.Separable(k.Matern(1.0), B2).on([0, 2]) ** 2),
    "tied-scales": Entry(k.Symmetrized(k.Gaussian([1.2] * 3), CYCLES)),
    "tied-atoms": Entry(k.Symmetrized(_ATOMS, [[0, 1, 2, 3], [0, 1, 3, 2]], 3), molecules),
    "projection-sum": Entry(
        k.Projection(2 * (k.Gaussian([1, 2, 3, 0.5]) + k.Matern(1.0).on([3])), GRID)
    ),
    "ignored-column": Entry(k.Matern([1.0, np.inf, 2.0])),
}


def observations(rng, entry, layout, n=13):
    """The arguments of a fit."""
    X = entry.points(rng, n)
    T = reference.n_outputs(entry.kernel, X)
    T = 2 if T == 1 and layout != "complete" else T
    if layout == "directions":
        return {"X": X, "y": rng.normal(size=n), "directions": rng.normal(size=(n, T))}
    Y = rng.normal(size=(n, T))
    if layout != "gaps":
        return {"X": X, "y": Y, "sample_weight": rng.uniform(0.5, 2, n)}
    Y[1:][rng.random((n - 1, T)) < 0.3] = np.nan
    return {"X": X, "y": Y, "sample_weight": rng.uniform(0.5, 2, Y.shape), "y_std": rng.random(n)}


def objective_of(kernel, run, X, y, sample_weight=None, directions=None, y_std=None):
    data = Data.read(kernel, X, y, sample_weight, directions, y_std)
    system = System(kernel, data.observations, True)
    noise = np.linspace(0.2, 0.4, data.targets.values.shape[1])
    independent = data.targets.n_outputs if system.bound.n_outputs == 1 else 1
    space = Space(kernel, Sample.observed(data.rows, None, None), noise, (), independent)
    space.anchor(space.given)
    labelled = without_random_features(space.template.labelled)
    return Objective(space, labelled, data, joint_system(system).intercept_basis, run)


def assert_gradient(objective, rng, blocks=(), tolerance=2e-6):
    theta = objective.space.encode(objective.space.given)
    theta += 0.1 * rng.normal(size=theta.shape)
    value, gradient = objective(theta, blocks)
    assert value == objective.value(theta, blocks)
    expected = finite_differences(lambda at: np.array(objective.value(at[0], blocks)), theta[None])
    assert_close(gradient, expected, tolerance)


@pytest.mark.parametrize("layout", ["complete", "gaps", "directions"])
@pytest.mark.parametrize("name", KERNELS)
def test_gradient_matches_finite_differences(rng, name, layout, monkeypatch):
    monkeypatch.setattr(objective_module, "_NOISE_FLOOR", 1e-3)  # so that its slope counts too
    entry = KERNELS[name]
    with running() as run:
        assert_gradient(objective_of(entry.kernel, run, **observations(rng, entry, layout)), rng)


@pytest.mark.parametrize("layout", ["complete", "gaps", "directions", "two outputs"])
@pytest.mark.parametrize("name", ["matern-1.5", "separable", "helmholtz", "function-valued"])
@pytest.mark.parametrize("blocks", [(), (np.arange(150), np.arange(100, 230, 2))], ids=["", "cut"])
def test_gradient_across_tiles_and_blocks(rng, name, layout, blocks):
    entry = KERNELS[name]
    with running() as run:
        arguments = observations(rng, entry, layout, n=270)
        assert_gradient(objective_of(entry.kernel, run, **arguments), rng, blocks)


@pytest.mark.filterwarnings("ignore:noise=0.3 dwarfs")
@pytest.mark.parametrize("layout", ["complete", "gaps", "directions"])
@pytest.mark.parametrize("name", KERNELS)
def test_likelihood_mean_and_covariance_match_the_dense_formulas(rng, name, layout):
    entry = KERNELS[name]
    arguments = observations(rng, entry, layout, n=20)
    model = GaussianProcess(entry.kernel, 0.3, optimize=False).fit(**arguments)
    expected = Process(entry.kernel, noise=0.3, **arguments)
    assert model.log_marginal_likelihood_ == pytest.approx(expected.log_likelihood, abs=1e-6)
    Z = entry.points(rng, 4)
    mean, cov = expected.predict(Z)
    assert_close(model.predict(Z), mean, 1e-7)
    assert_close(model.predict(Z, return_cov=True)[1], cov, 1e-7)
    assert_close(model.predict(Z, return_std=True)[1].ravel() ** 2, cov.diagonal(), 1e-7)


@pytest.mark.parametrize("name", KERNELS)
def test_learning_improves_on_the_given_values(rng, name):
    entry = KERNELS[name]
    arguments = observations(rng, entry, "complete", n=25)
    given = GaussianProcess(entry.kernel, 0.3, optimize=False).fit(**arguments)
    learned = GaussianProcess(entry.kernel, 0.3).fit(**arguments)
    assert learned.log_marginal_likelihood_ > given.log_marginal_likelihood_
    assert "noise standard deviation" in str(learned)
