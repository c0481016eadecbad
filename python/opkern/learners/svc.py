"""Support vector classification."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import svm
from sklearn.utils.class_weight import compute_sample_weight

from opkern import _core
from opkern._runtime import running
from opkern._validation import (
    Array,
    Indices,
    Rows,
    as_non_negative,
    as_positive,
    as_weights,
    column_names,
)
from opkern.estimators._expansion import kernel_for
from opkern.kernels._bound import BoundKernel
from opkern.kernels.base import Kernel
from opkern.learners._binding import bind_scalar, near_origin
from opkern.learners._classifier import ExpansionClassifier, encode_classes, read_labels
from opkern.learners._libsvm import Machine, MarginProblem


class SVC(ExpansionClassifier):
    """A support vector classifier: scikit-learn's solver on any scalar kernel.

    There is one machine for each pair of classes, and they vote. For several related tasks, give
    ``X`` a column of task labels and multiply the kernel with a ``Task`` kernel on that column.

    Parameters
    ----------
    kernel : Kernel, optional
        A scalar kernel from ``opkern.kernels``; ``Matern()`` by default.
    C : float, default=1
        The cost of a row inside the margin. Larger values fit the training data more closely.
    tol : float, default=1e-3
        The solver stops when the optimality conditions hold to this margin.
    class_weight : dict or "balanced", optional
        A factor on ``C`` for each class. "balanced" is inversely proportional to its rows.
    max_memory : int or str, optional
        Bytes, or a size such as "2GB". The default is half of what the process may still use.
    n_jobs : int, optional
        The number of threads; every core that the process may use by default.
    verbose : bool or "auto", default="auto"
        Whether to show a progress bar, as for ``KernelRidge``.

    Attributes
    ----------
    kernel_ : Kernel
        A copy of the kernel, with every "auto" set from the data.
    classes_ : ndarray of shape (K,)
        The sorted labels of the rows that have a positive weight.
    support_ : ndarray of shape (s,)
        The support vectors' rows in ``X``, class by class.
    support_vectors_ : ndarray or sparse array of shape (s, d)
        Those rows, with text labels as numbers. The model keeps no others.
    n_support_ : ndarray of shape (K,)
        How many each class has.
    dual_coef_ : ndarray of shape (K − 1, s)
        Their signed coefficients, as in scikit-learn.
    intercept_ : ndarray of shape (K(K − 1)/2,)
        The constant of each machine.
    n_features_in_ : int
        d.
    feature_names_in_ : ndarray of shape (d,)
        The columns of ``X``, if it was a DataFrame and they are all strings.

    Examples
    --------
    >>> from opkern import SVC
    >>> from opkern.kernels import Gaussian
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> SVC(Gaussian(0.7), C=10).fit(X, y).predict([[0.9, 0.8], [0.1, 0.8]]).tolist()
    ['same', 'differ']
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        C: float = 1,
        *,
        tol: float = 1e-3,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        max_memory: float | str | None = None,
        n_jobs: int | None = None,
        verbose: bool | Literal["auto"] = "auto",
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.tol = tol
        self.class_weight = class_weight
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The inputs. A column that a ``Task`` kernel reads may hold strings.
        y : array-like of shape (n,)
            The class labels.
        sample_weight : array-like of shape (n,), optional
            A factor on ``C`` for each row. A weight of 0 drops the row.

        Returns
        -------
        self
        """
        C, tol = as_positive(self.C, "C"), as_positive(self.tol, "tol")
        kernel = kernel_for(self.kernel, X)
        rows = kernel._read(X)
        labels = read_labels(y, rows.shape[0])
        given = None if sample_weight is None else as_weights(sample_weight, len(labels), 1)
        costs = self._costs(labels, given)
        kept = np.arange(len(labels))
        if costs is not None:
            kept = np.flatnonzero(costs)
            rows, labels, costs = rows[kept], labels[kept], costs[kept]
            given = None if given is None else given[kept]
        classes, codes = encode_classes(labels)
        with running(self.n_jobs, self.max_memory, self.verbose) as run:
            bound = near_origin(bind_scalar(kernel._adapt(rows, None, given), rows, "SVC"))
            problem = MarginProblem(bound.core, bound.points, codes, costs)
            machine = problem.solve(
                svm.SVC(C=C, kernel="precomputed", tol=tol, random_state=0),
                lambda machine: 1 - _margins(problem, codes, machine, run),
                np.unique(codes, return_index=True)[1],
                run,
            )
            if not machine.support.size:
                raise ValueError(f"tol={tol:g} stops the solver before its first step; lower it.")
            support = BoundKernel(bound.kernel, rows[machine.support])
        self._store(
            support,
            column_names(X),
            classes_=classes,
            support_=kept[machine.support],
            support_vectors_=support.rows,
            n_support_=np.bincount(codes[machine.support], minlength=len(classes)),
            dual_coef_=machine.coefficients,
            intercept_=machine.intercepts,
            _coefficients=machine.coefficients.T,
            _intercept=machine.intercepts,
        )
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the class with the most votes; among equals, the first.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.

        Returns
        -------
        ndarray of shape (m,)
        """
        return self._winners(self._votes(self._read_queries(X), with_margins=False))

    def decision_function(self, X: ArrayLike) -> Array:
        """Score each class, as scikit-learn's ``SVC`` does.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.

        Returns
        -------
        ndarray of shape (m,) or (m, K)
            For two classes the margin, which is positive for ``classes_[1]``. For more, each
            class's votes, plus its total margin squashed to less than a third of a vote.
        """
        return self._votes(self._read_queries(X), with_margins=True)

    def _votes(self, rows: Rows, *, with_margins: bool) -> Array:
        if len(self.classes_) == 2:
            return self._scores(rows)
        bound = self._bound

        def count(chunk: Rows, coefficients: Array, run: _core.Run) -> Array:
            machines = bound.points, self.n_support_, coefficients.T, self._intercept
            votes, totals, _ = _core.one_vs_one(bound.core, bound.points_for(chunk), *machines, run)
            return votes + totals / (3 * (np.abs(totals) + 1)) if with_margins else votes

        return self._in_chunks(count, rows)

    def _costs(self, labels: NDArray[Any], weights: Array | None) -> Array | None:
        """Each row's factor on C, or None if all are 1."""
        costs = None if weights is None else weights[:, 0]
        if self.class_weight is not None:
            factors = compute_sample_weight(self.class_weight, labels)
            costs = as_non_negative(factors, "class_weight") * (1 if costs is None else costs)
        if costs is not None and not costs.any():
            raise ValueError("Every row has a weight of zero; give two classes a positive one.")
        return costs


def _margins(problem: MarginProblem, codes: Indices, machine: Machine, run: _core.Run) -> Array:
    """Each training row's least margin in the machines that know its class."""
    n_classes = len(machine.coefficients) + 1
    if n_classes == 2:
        return problem.values(machine, run) * (2 * codes - 1)
    support, coefficients, intercepts = machine
    counts = np.bincount(codes[support], minlength=n_classes)
    core, points = problem.core, problem.points
    _, _, least = _core.one_vs_one(
        core, points, points.take(support), counts, coefficients, intercepts, run
    )
    return least[np.arange(len(codes)), codes]
