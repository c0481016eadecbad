"""The C++ core. One extension module per instruction set implements this interface.

Every array is float64 unless said otherwise, and other layouts are copied. Every call that takes
a ``Run`` releases the GIL, raises ``KeyboardInterrupt`` on Ctrl-C, raises ``MemoryError`` before
it would pass ``max_memory``, and expects SciPy's BLAS to be held to one thread.
"""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.int64]

instruction_set: str
eigen_version: str
compiler: str
bound_cores: int
"""The cores over which OpenMP pins its threads, as ``OMP_PROC_BIND`` asks; 0 if it does not."""

def supported_instruction_sets() -> list[str]:
    """The levels that this processor runs, best first: of "avx512", "avx2" and "baseline"."""

def all_finite(values: _Array) -> bool:
    """Whether no entry is NaN or infinite."""

class Run:
    """The resources of one call. ``progress(stage, fraction, residual)`` has NaN for none."""

    def __init__(
        self,
        threads: int,
        max_memory: int,
        progress: Callable[[str, float, float], None] | None = None,
    ) -> None: ...
    @property
    def threads(self) -> int: ...
    @property
    def max_memory(self) -> float: ...

class Points:
    """Inputs as one kernel reads them: a tree that mirrors the kernel's. It keeps its arrays alive.

    ``values`` is (n, D). ``frames`` (n, d, D) holds the derivatives of ``values`` by the d
    original coordinates, for ``gradient_field``; without it they are the identity. ``tangent`` and
    ``frames_tangent`` are the derivatives of those two along one direction of the original input,
    read by calls with ``derivative`` set; a missing one is zero.
    """

    def __init__(
        self,
        values: _Array,
        *,
        tangent: _Array | None = None,
        frames: _Array | None = None,
        frames_tangent: _Array | None = None,
    ) -> None: ...
    @staticmethod
    def sparse(indptr: _Indices, indices: _Indices, data: _Array, n_columns: int) -> Points:
        """Canonical CSR rows, for ``radial`` and ``dot``. Both sides of a call must be sparse."""
    @staticmethod
    def periodic(values: _Array, period: _Array, *, tangent: _Array | None = None) -> Points:
        """The points of ``periodic``. ``period`` has one entry per column."""
    @staticmethod
    def nested(size: int, parts: Sequence[Points]) -> Points:
        """The points of a kernel with parts. Each part has a multiple of ``size`` points."""
    @property
    def size(self) -> int: ...
    @property
    def pair_cost(self) -> float:
        """An estimate of the operations that it takes to compare two points."""
    def take(self, indices: _Indices) -> Points: ...

class Kernel:
    """A node of a kernel's tree, made by the functions below.

    A gradient lists a node's own parameters, in the order given in brackets and with matrices by
    rows, then those of its parts. It is by the values themselves, not by their logarithms.
    """

    @property
    def n_outputs(self) -> int: ...
    @property
    def n_parameters(self) -> int: ...

class Profile:
    """A radial function. ``shape`` is nu for "matern", and is not read for "gaussian"."""

    def __init__(
        self, family: Literal["gaussian", "matern", "rational_quadratic"], shape: float = 0.0
    ) -> None: ...

def radial(profile: Profile, length_scale: _Array) -> Kernel:
    """[length_scale (1 or D), shape if rational quadratic]. An infinite scale ignores a column."""

def gradient_field(
    kind: Literal["curl_free", "divergence_free", "with_gradient"],
    profile: Profile,
    length_scale: _Array,
    dimension: int,
) -> Kernel:
    """Derivatives of ``radial`` by ``dimension`` original coordinates. [As ``radial``]."""

def entrywise(profile: Profile, length_scale: _Array, amplitude: _Array, rate: _Array) -> Kernel:
    """``amplitude[p, q] * profile(rate[p, q] * r²)``. [length_scale, amplitude, rate]."""

def periodic(period: _Array, length_scale: _Array) -> Kernel:
    """On ``Points.periodic``. [period (D), length_scale (D)]."""

def dot() -> Kernel:
    """``x·t``."""

def constant(value: float) -> Kernel:
    """Reads only the number of points. [value]."""

def table(B: _Array) -> Kernel:
    """``B[x, t]``, on one column of ids. [B]."""

def same_label(rho: float) -> Kernel:
    """``rho + (1 - rho)·[x = t]``, on one column. [rho]."""

def custom(function: Callable[[_Array, _Array], _Array], n_outputs: int) -> Kernel:
    """Calls ``function`` on panels of dense rows, on the calling thread, and checks the result."""

def scaled(base: Kernel, factor: float) -> Kernel:
    """On the points of ``base``. [factor]."""

def separable(base: Kernel, B: _Array) -> Kernel:
    """A scalar ``base`` times B, on the points of ``base``. [B]."""

def power(base: Kernel, exponent: int) -> Kernel:
    """Entrywise, on the points of ``base``."""

def gaussian_of(base: Kernel, length_scale: float) -> Kernel:
    """The Gaussian of a scalar ``base``'s own distance, on its points. [length_scale]."""

def sum(terms: Sequence[Kernel]) -> Kernel:
    """On nested points, one part per term. All terms have the same number of outputs."""

def schur(first: Kernel, second: Kernel) -> Kernel:
    """The entrywise product, on nested points with two parts. Either factor may be scalar."""

def stacked(base: Kernel, n_outputs: int) -> Kernel:
    """A scalar ``base`` on nested points whose one part has output p of point i in row i·T + p."""

def symmetrized(base: Kernel, invariant: bool) -> Kernel:
    """The mean of ``base`` over pairs of parts of nested points, one part per group element.

    If ``invariant``, part 0 must be the identity, and the left argument uses it alone.
    """

def scalar_reduction(kernel: Kernel) -> Kernel:
    """``uᵀ K v``, on nested points with two parts: those of ``kernel``, and the directions."""

def inverse_distances(
    coordinates: _Array, with_jacobian: bool, run: Run
) -> tuple[_Array, _Array | None]:
    """(n, 3N) to (n, P), for pairs a < b in ``np.triu_indices`` order, and frames (n, 3N, P)."""

def waves(angles: _Array, amplitudes: _Array, run: Run) -> _Array:
    """``amplitudes[p, 2w + k] * cos(angles[i, w] + k·π/2)`` in row i·T + p and column 2w + k."""

def gram(
    kernel: Kernel,
    x: Points,
    z: Points | None,
    run: Run,
    derivative: tuple[bool, bool] = (False, False),
) -> _Array:
    """The block Gram matrix (nT, mT), differentiated along the tangent of x, of z or of both."""

def diagonal(kernel: Kernel, x: Points, run: Run) -> _Array:
    """The diagonal of the Gram matrix, (nT,)."""

def product(
    kernel: Kernel,
    x: Points,
    z: Points | None,
    coefficients: _Array,
    run: Run,
    derivative: bool = False,
    share: tuple[int, int] = (0, 1),
) -> _Array:
    """``gram(x, z) @ coefficients``, from (mT, k) to (nT, k). No z means x, at half the cost.

    Without z, ``share=(i, count)`` does one of ``count`` even parts, whose results add up.
    """

class Expansion:
    """``Σ_j K(·, z_j) c_j``, ready for many queries. ``coefficients``, (m, T), is copied.

    A scalar kernel takes any T. A term with features never reads z again.
    """

    def __init__(self, kernel: Kernel, z: Points, coefficients: _Array, run: Run) -> None: ...
    def evaluate(self, x: Points, run: Run, derivative: bool = False) -> _Array:
        """The values, (n, T), or their derivative along the tangent of x."""

def gram_gradient(kernel: Kernel, x: Points, z: Points, weights: _Array, run: Run) -> _Array:
    """``Σ weights ∘ ∂gram(x, z)/∂θ``, (n_parameters,)."""

class Problem:
    """A kernel and its observations.

    ``y`` and ``noise`` are (n, T), with infinite noise where nothing was observed; y is not read
    there. Every row has an observation, and every output has one if the kernel is scalar, when each
    column is a problem of its own. With ``directions`` (n, T), both are (n, 1). The intercept lies
    in the span of ``intercept_basis`` (kernel.n_outputs, q), whose columns are orthogonal.
    """

    def __init__(
        self,
        kernel: Kernel,
        points: Points,
        y: _Array,
        noise: _Array,
        intercept_basis: _Array,
        directions: _Array | None = None,
    ) -> None: ...

class Solution:
    coefficients: _Array  # (n, T)
    intercept: _Array  # (T,)
    solver: str  # "cholesky", "spectral", "cg", "features" or "nystrom"
    iterations: int
    residual: float  # relative to y less its mean
    converged: bool
    singular: bool  # a null space was dropped
    open_outputs: list[int]  # where the data leave part of the intercept open

def solve(
    problem: Problem,
    run: Run,
    solver: Literal["auto", "cholesky", "spectral", "cg"],
    tol: float,
    max_iter: int | None,
    seed: int,
    neighbours: Callable[[_Indices, int], _Indices] | None = None,
    multiply: Callable[[_Array], _Array] | None = None,
    remote_threads: int = 1,
) -> Solution:
    """Fit the model. "spectral" raises ``ValueError`` where the problem lacks that structure.

    ``neighbours(order, count)`` gives, for each of the points in ``order``, the positions there of
    ``count`` near predecessors or -1; or nothing. ``multiply`` stands in for ``product`` on the
    problem's kernel and points, on ``remote_threads``, and makes "auto" choose conjugate gradients.
    """

def spread_centres(kernel: Kernel, points: Points, count: int, seed: int, run: Run) -> _Indices:
    """Up to ``count`` distinct points, by k-means++ seeding in the kernel's own distance."""

def require_nystrom_memory(unknowns: int, run: Run) -> None:
    """Refuse at once what ``solve_nystrom`` would refuse for this many unknowns."""

def nystrom_moments(
    problem: Problem, centres: Points, function: _Array, with_y: bool, run: Run
) -> _Array:
    """``[K(centres, x); Uᵀ] S⁻¹ (y − f − b)``, with y taken as 0 unless ``with_y``.

    ``function`` and the result are (m + 1, T): a row for each centre, then one for the intercept.
    """

def solve_nystrom(
    sample: Problem,
    centres: Points,
    moments: Callable[[_Array, bool], _Array],
    run: Run,
    tol: float,
    max_iter: int | None,
) -> Solution:
    """Fit on centres. ``moments(function, with_y)`` sums ``nystrom_moments`` over all the data.

    ``sample`` preconditions: some rows, each with its noise over the number that it stands for.
    """

def likelihood(
    problem: Problem, blocks: Sequence[_Indices], run: Run, decouple: bool, with_gradient: bool
) -> tuple[float, _Array, _Array]:
    """The restricted log likelihood, and its gradients by the kernel and by each entry of noise.

    It is summed over ``blocks`` of rows, each with its own intercept; none means all rows together.
    It is -inf for a singular matrix. ``decouple`` promises that ``separable`` made the kernel, and
    uses that. Here and below, the kernel has one output per column of y, or there are directions.
    """

class Posterior:
    """A Gaussian process given the observations of a problem."""

    def covariance(
        self,
        kernel: Kernel,
        training: Points,
        points: Points,
        run: Run,
        group: int,
        derivative: bool,
        with_intercept: bool,
    ) -> _Array:
        """The covariance within each run of ``group`` points, (mT, group·T); 0 gives variances.

        ``kernel`` is the problem's, or a term of it, and reads the problem's rows as ``training``.
        It may have further outputs, which then share the first one's intercept.
        """

    def gradient_covariance(
        self,
        profile: Profile,
        length_scale: _Array,
        B: _Array,
        training: Points,
        points: Points,
        run: Run,
        blocks: bool,
    ) -> _Array:
        """``covariance`` along each axis of each point, for the kernel ``radial(...)·B``."""

    def sources(
        self, kernel: Kernel, training: Points, points: Points, run: Run
    ) -> tuple[_Array, _Array, _Array] | None:
        """A separable process at m points as ``Σ_j mixing[:, j]·f_j + shared @ z``, or None.

        The f_j are independent, and z is standard normal. The result is ``mixing`` (T, J), the
        covariances of the f_j (J, m²), and ``shared`` (mT, q).
        """

class ExactPosterior(Posterior):
    @property
    def log_likelihood(self) -> float: ...
    @property
    def patience(self) -> float:
        """The number of queried points that would repay a new posterior ``for_queries``."""
    def solution(self, run: Run) -> Solution: ...

class InducingFeatures:
    """A kernel's sections at some centres, made orthonormal."""

    def __init__(
        self, kernel: Kernel, centres: Points, intercept_basis: _Array, run: Run
    ) -> None: ...
    @property
    def moments_size(self) -> int: ...
    def add_moments(self, problem: Problem, moments: _Array, run: Run) -> None:
        """Add all that the problem's rows say to a square C-ordered array that starts as zeros."""

class InducingPosterior(Posterior):
    """Its ``training`` points are the centres. It adds back the variance that they miss."""

    def __init__(self, features: InducingFeatures, moments: _Array, run: Run) -> None: ...
    @property
    def solution(self) -> Solution: ...
    @property
    def partial_log_likelihood(self) -> float:
        """It lacks ``−½ Σ log(2π·noise)``."""

def exact_cost(problem: Problem, run: Run) -> tuple[float, float, float]:
    """The operations and bytes that ``exact_posterior`` takes, and the operations of a query."""

def exact_posterior(
    problem: Problem, run: Run, earlier: ExactPosterior | None = None, for_queries: bool = False
) -> ExactPosterior | None:
    """None for a singular matrix. ``earlier``, on the first rows of this problem, is extended."""

def iterative_posterior(
    problem: Problem,
    run: Run,
    tol: float,
    max_iter: int | None,
    seed: int,
    neighbours: Callable[[_Indices, int], _Indices] | None,
) -> Posterior:
    """It stores no factorisation, and solves a system for each batch of queries."""

class LeaveOut:
    """Residuals of the fits that each leave out the points from ``starts[g]`` to ``starts[g + 1]``.

    ``path_length`` is about the number of multiples that will be asked for. The first call of
    ``residuals`` does the expensive work, and later ones reuse it.
    """

    def __init__(self, problem: Problem, starts: _Indices, path_length: int, run: Run) -> None: ...
    cost: float  # of such a path, in floating-point operations
    bytes: float
    low_rank: bool  # it works in feature space
    def residuals(self, multiples: _Array, weights: _Array, run: Run) -> tuple[_Array, _Array]:
        """For m multiples of the noise: each column's weighted sum of squares, and the residuals.

        Those are (m, *y.shape), with 0 in gaps, and NaN where the matrix is singular.
        """

def held_out_predictions(
    problem: Problem,
    starts: _Indices,
    residuals: _Array,
    queries: Points,
    groups: _Indices,
    run: Run,
) -> _Array:
    """(queries, T), each from the fit without its group. A scalar kernel has one column of y."""

def leading_eigenpairs(
    kernel: Kernel, x: Points, count: int | None, centred: bool, run: Run
) -> tuple[_Array, _Array, _Array]:
    """Descending values, vectors (n, count), and the Gram matrix's row means if it is ``centred``.

    A value that is only rounding error is 0, as is its vector; a count of None leaves those out,
    but for one if all are. From here on, kernels are scalar.
    """

def perceptron(
    kernel: Kernel,
    x: Points,
    labels: _Indices,
    n_classes: int,
    offset: float,
    passes: int,
    run: Run,
) -> tuple[_Array, int, int]:
    """For ``kernel + offset``: averaged coefficients, the passes made, and the last one's mistakes.

    The coefficients are (n, n_classes), or (n, 1) for two classes.
    """

def one_vs_one(
    kernel: Kernel,
    x: Points,
    support: Points,
    counts: _Indices,
    coefficients: _Array,
    intercepts: _Array,
    run: Run,
) -> tuple[_Array, _Array, _Array]:
    """Each class's votes, total margin and least margin, (m, classes), from libsvm's layout."""

def random_splits(n: int, size: int, count: int, seed: int, run: Run) -> NDArray[np.uint8]:
    """(count, n), with ``size`` ones in each row: the first in row 0, and at random after it."""

def squared_discrepancies(kernel: Kernel, x: Points, splits: NDArray[np.uint8], run: Run) -> _Array:
    """The unbiased MMD² between the points that each row of ``splits`` marks and the others."""
