"""Seeded calls to every function of the core, with up to two arguments of a valid call spoilt.

``python -m support.wrong_calls FIRST LAST`` makes the calls of those seeds. It prints each before
making it, so the last line names the one that crashed. What a call builds is then put to use.
"""

import contextlib
import sys

import numpy as np

from opkern import _core as c

N, D = 6, 3
RUN = c.Run(2, 10**8)
REFUSALS = (ValueError, TypeError, MemoryError, RuntimeError)


def models(n):
    """Pairs of a kernel and n points that it reads, one for each family."""
    rng = np.random.default_rng(n)
    X, frames = rng.normal(size=(n, D)), rng.normal(size=(n, 2, D))
    dense, moving = c.Points(X), c.Points(X, tangent=X)
    framed = c.Points(X, tangent=X, frames=frames, frames_tangent=frames)
    sparse = c.Points.sparse(np.arange(n + 1), np.arange(n) % D, X[:, 0], D)
    labels, pair = c.Points(np.arange(n)[:, None] % 2), c.Points.nested(n, [dense, dense])
    profile, scales, B = c.Profile("matern", 2.5), np.ones(D), np.eye(2) + 0.5
    radial, field = c.radial(profile, scales), c.gradient_field("curl_free", profile, scales, D)
    return [
        (radial, dense),
        (radial, moving),
        (radial, sparse),
        (c.dot(), dense),
        (c.dot(), sparse),
        (c.separable(radial, B), dense),
        (c.separable(c.dot(), B), dense),
        (field, dense),
        (c.gradient_field("divergence_free", profile, scales, D), moving),
        (c.gradient_field("with_gradient", profile, scales, 2), framed),
        (c.entrywise(profile, scales, B, np.ones((2, 2))), dense),
        (c.periodic(scales, scales), c.Points.periodic(X, scales, tangent=X)),
        (c.constant(1), dense),
        (c.table(B), labels),
        (c.same_label(0.5), labels),
        (c.custom(lambda x, z: x @ z.T, 1), dense),
        (c.power(c.scaled(c.dot(), 2), 2), dense),
        (c.gaussian_of(c.dot(), 1), moving),
        (c.sum([radial, c.dot()]), pair),
        (c.schur(radial, field), pair),
        (c.stacked(radial, 2), c.Points.nested(n, [c.Points(np.vstack([X, -X]))])),
        (c.symmetrized(radial, False), pair),
        (c.scalar_reduction(field), pair),
    ]


def problem_of(kernel, points):
    T = kernel.n_outputs
    y = np.sin(np.arange(points.size * T)).reshape(-1, T)
    return c.Problem(kernel, points, y, np.full(y.shape, 0.1), np.eye(T))


MODELS = models(N)
OTHER_MODELS = MODELS + models(0) + models(1) + models(N + 1)
PROBLEMS = [problem_of(*model) for model in OTHER_MODELS if model[1].size]
POSTERIORS = [c.exact_posterior(problem, RUN) for problem in PROBLEMS]


def valid_calls(index):
    """The arguments of a call that works, for each function, on one of the models."""
    (k, x), problem, posterior = MODELS[index], PROBLEMS[index], POSTERIORS[index]
    T, rows, X = k.n_outputs, np.arange(N), np.cos(np.arange(N * D)).reshape(N, D)
    y, B, scales, starts = np.ones((N, T)), np.eye(2), np.ones(D), np.array([0, 2, N])
    profile, frames = c.Profile("gaussian"), np.ones((N, D, D))
    features = c.InducingFeatures(k, x, np.eye(T), RUN)
    moments = np.zeros((features.moments_size,) * 2)
    features.add_moments(problem, moments, RUN)
    iterative = c.iterative_posterior(problem, RUN, 1e-6, 20, 0, None)
    inducing = c.InducingPosterior(features, moments, RUN)
    labels, splits, half = rows % 2, np.eye(2, N, dtype=np.uint8), np.array([2, N - 2])

    def points(values, tangent, frames, frames_tangent):
        return c.Points(values, tangent=tangent, frames=frames, frames_tangent=frames_tangent)

    def periodic_points(values, period, tangent):
        return c.Points.periodic(values, period, tangent=tangent)

    def sums(function, with_y):
        return c.nystrom_moments(problem, x, function, with_y, RUN)

    def multiply(coefficients):
        return c.product(k, x, None, coefficients, RUN)

    return [
        (c.supported_instruction_sets,),
        (c.Run, 1, 10**8, None),
        (c.Profile, "matern", 1.5),
        (points, X, X, frames, frames),
        (periodic_points, X, scales, X),
        (c.Points.sparse, np.arange(N + 1), rows % D, X[:, 0], D),
        (c.Points.nested, N, [x, x]),
        (c.Points.take, x, rows),
        (c.radial, profile, scales),
        (c.gradient_field, "curl_free", profile, scales, D),
        (c.entrywise, profile, scales, B, B + 1),
        (c.periodic, scales, scales),
        (c.dot,),
        (c.constant, 1.0),
        (c.table, B),
        (c.same_label, 0.5),
        (c.custom, lambda x, z: x @ z.T, 1),
        (c.scaled, k, 2.0),
        (c.separable, k, B),
        (c.power, k, 2),
        (c.gaussian_of, k, 1.0),
        (c.sum, [k, k]),
        (c.schur, k, k),
        (c.stacked, k, 2),
        (c.symmetrized, k, True),
        (c.scalar_reduction, k),
        (c.inverse_distances, np.hstack([X, -X]), True, RUN),
        (c.gram, k, x, x, RUN, (False, False)),
        (c.diagonal, k, x, RUN),
        (c.product, k, x, x, y.reshape(-1, 1), RUN, False, (0, 1)),
        (c.Expansion, k, x, y, RUN),
        (c.Expansion(k, x, y, RUN).evaluate, x, RUN, False),
        (c.waves, X, np.ones((2, 2 * D)), RUN),
        (c.all_finite, X),
        (c.gram_gradient, k, x, x, np.ones((N * T, N * T)), RUN),
        (c.Problem, k, x, y, y, np.eye(T), None),
        (c.Problem, k, x, y[:, :1], y[:, :1], np.eye(T), y),
        (c.solve, problem, RUN, "auto", 1e-6, 20, 0, None, None, 1),
        (c.solve, problem, RUN, "cg", 1e-6, 20, 0, lambda order, _: order[:0], multiply, 1),
        (c.spread_centres, k, x, 3, 0, RUN),
        (c.require_nystrom_memory, 3, RUN),
        (c.nystrom_moments, problem, x, np.ones((N + 1, T)), True, RUN),
        (c.solve_nystrom, problem, x, sums, RUN, 1e-6, 20),
        (c.likelihood, problem, [rows[:3], rows[3:]], RUN, False, True),
        (c.exact_cost, problem, RUN),
        (c.exact_posterior, problem, RUN, posterior),
        (c.iterative_posterior, problem, RUN, 1e-6, 20, 0, None),
        (c.ExactPosterior.solution, posterior, RUN),
        (c.Posterior.covariance, posterior, k, x, x, RUN, 1, False, True),
        (
            c.Posterior.gradient_covariance,
            posterior,
            c.Profile("gaussian"),
            np.ones(1),
            np.eye(k.n_outputs),
            x,
            x,
            RUN,
            True,
        ),
        (c.Posterior.sources, posterior, k, x, x, RUN),
        (c.Posterior.covariance, iterative, k, x, x, RUN, 0, False, True),
        (c.Posterior.covariance, inducing, k, x, x, RUN, 2, False, True),
        (c.InducingFeatures, k, x, np.eye(T), RUN),
        (c.InducingFeatures.add_moments, features, problem, moments, RUN),
        (c.InducingPosterior, features, moments, RUN),
        (c.LeaveOut, problem, starts, 3, RUN),
        (c.LeaveOut.residuals, c.LeaveOut(problem, starts, 3, RUN), scales, y, RUN),
        (c.held_out_predictions, problem, starts, y, x, rows // 3, RUN),
        (c.leading_eigenpairs, k, x, 2, True, RUN),
        (c.perceptron, k, x, labels, 2, 1.0, 3, RUN),
        (c.one_vs_one, k, x, x, half, np.ones((1, N)), np.ones(1), RUN),
        (c.random_splits, N, 2, 3, 0, RUN),
        (c.squared_discrepancies, k, x, splits, RUN),
    ]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def spoil_array(rng, array):
    shape = np.array(array.shape)
    if rng.random() < 0.5:
        axis = rng.integers(array.ndim)
        shape[axis] = pick(rng, [0, 1, max(shape[axis] - 1, 0), shape[axis] + 1, 2 * shape[axis]])
        return np.resize(array, pick(rng, [shape] * 6 + [shape[::-1], shape[1:], (*shape, 1)]))
    reals = [np.nan, np.inf, -np.inf, 0, -1, 1e308, 1e-320]
    value = pick(rng, reals if array.dtype.kind == "f" else [0, -1, N, 2**40, -(2**63)])
    where = rng.random(array.shape) < pick(rng, [0.2, 1])
    return np.where(where, np.array(value).astype(array.dtype), array)


def spoil(rng, value):
    """A wrong ``value``: mostly of the same type, to get past the conversions."""
    if rng.random() < 0.08:
        return pick(rng, [None, "text", [], [None], np.nan, np.ones((2, 2)), RUN, MODELS[0][0]])
    match value:
        case np.ndarray():
            return spoil_array(rng, value)
        case bool():
            return not value
        case int():
            return pick(rng, [0, 1, -1, value + 1, 50, -(2**63), 2**63 - 1])
        case float():
            return pick(rng, [0.0, -1.0, np.nan, np.inf, 1e308])
        case str():
            return pick(rng, ["", "cholesky", "spectral", "nystrom", "with_gradient", "gaussian"])
        case list():
            return [spoil(rng, value[0]), *value][: rng.integers(4)]
        case tuple():
            return tuple(spoil(rng, item) if rng.random() < 0.6 else item for item in value)
        case c.Kernel() | c.Points():
            return pick(rng, OTHER_MODELS)[isinstance(value, c.Points)]
        case c.Problem():
            return pick(rng, PROBLEMS)
        case c.Posterior():
            return pick(rng, POSTERIORS)
        case c.Run():
            return c.Run(pick(rng, [-1, 0, 3]), pick(rng, [-1, 0, 2000, np.nan, 10**8]))
    answer = pick(rng, [None, np.ones(0), np.ones((2, 2)), np.full((N, 1), np.nan), -np.ones(N)])
    return lambda *_: answer


def attempt(function, *arguments):
    with contextlib.suppress(*REFUSALS):
        return function(*arguments)


def use(made, rng):
    """Put what the core accepted to work, since a missing check shows only then."""
    match made:
        case c.Kernel() | c.Points():
            for k, x in MODELS:
                k, x = (made, x) if isinstance(made, c.Kernel) else (k, made)
                if attempt(c.gram, k, x, None, RUN) is not None:
                    attempt(c.gram, k, x, x, RUN, (True, True))
                    ones = np.ones((x.size * k.n_outputs,) * 2)
                    attempt(c.product, k, x, x, ones[:, :1], RUN, bool(rng.integers(2)))
                    attempt(c.gram_gradient, k, x, x, ones, RUN)
                    if rng.random() < 0.2:
                        use(attempt(problem_of, k, x), rng)
        case c.Problem():
            for solver in ("auto", "spectral", "cg"):
                attempt(c.solve, made, RUN, solver, 1e-6, 20, 0)
            attempt(c.likelihood, made, [], RUN, False, True)
            attempt(c.exact_posterior, made, RUN)
            use(attempt(c.LeaveOut, made, np.arange(N + 1), pick(rng, [1, 50]), RUN), rng)
        case c.LeaveOut():
            for columns in (1, 2, D):
                attempt(made.residuals, np.ones(2), np.ones((N, columns)), RUN)
        case c.Posterior():
            for k, x in MODELS:
                attempt(made.covariance, k, x, x, RUN, 1, False, True)
                attempt(made.sources, k, x, x, RUN)
        case c.InducingFeatures():
            moments = np.zeros((made.moments_size,) * 2)
            for problem in PROBLEMS[: len(MODELS)]:
                attempt(made.add_moments, problem, moments, RUN)
            use(attempt(c.InducingPosterior, made, moments, RUN), rng)


CALLS = [valid_calls(index) for index in range(len(MODELS))]


def call(seed):
    rng = np.random.default_rng(seed)
    model = rng.integers(len(MODELS))
    function, *arguments = CALLS[model][seed % len(CALLS[model])]
    arguments = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
    places = rng.permutation(len(arguments))[: rng.integers(1, 3)]
    for place in places:
        arguments[place] = spoil(rng, arguments[place])
    if function is c.perceptron and type(arguments[5]) is int:
        arguments[5] = min(arguments[5], 50)  # it would rightly make every pass that is asked for
    spoilt = " ".join(str({int(place): arguments[place] for place in places}).split())
    print(seed, function.__name__, "on model", model, spoilt[:200], flush=True)
    use(attempt(function, *arguments), rng)


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        call(seed)
