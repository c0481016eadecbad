"""Principal components in a kernel's feature space."""

from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, as_integer, column_names
from opkern.estimators._expansion import Expansion, kernel_for
from opkern.kernels.base import Kernel
from opkern.learners._binding import about_mean, bind_scalar, checked_diagonal


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Expansion):
    """Kernel principal component analysis, with the results of scikit-learn's.

    A few components of many rows come from Lanczos iteration, which needs only products with the
    Gram matrix. It is stored only where that is quicker and ``max_memory`` allows it.

    Parameters
    ----------
    kernel : Kernel, optional
        A scalar kernel from ``opkern.kernels``; ``Matern()`` by default.
    n_components : int, optional
        The number of components, of which there is at most one for each row. Those with no
        variance are 0. The default is all that have some, which takes time of order n³ unless
        the kernel has few features.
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
    eigenvalues_ : ndarray of shape (k,)
        Those of the centred Gram matrix, descending: n times each component's variance.
    eigenvectors_ : ndarray of shape (n, k)
        Each has length 1 and its largest entry positive, or is 0 with its eigenvalue.
    X_fit_ : ndarray or sparse array of shape (n, d)
        A copy of the training inputs, with text labels as numbers.
    n_features_in_ : int
        d.
    feature_names_in_ : ndarray of shape (d,)
        The columns of ``X``, if it was a DataFrame and they are all strings.

    Examples
    --------
    >>> from opkern import KernelPCA
    >>> from opkern.kernels import Linear
    >>> KernelPCA(Linear(), 2).fit_transform([[0, 0], [3, 4], [12, 16]]).round(2)
    array([[-8.33,  0.  ],
           [-3.33,  0.  ],
           [11.67,  0.  ]])
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        n_components: int | None = None,
        *,
        max_memory: float | str | None = None,
        n_jobs: int | None = None,
        verbose: bool | Literal["auto"] = "auto",
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.max_memory = max_memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components. If this fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The inputs. A column that a ``Task`` kernel reads may hold strings.
        y : object
            Not used; pipelines pass it.

        Returns
        -------
        self
        """
        kernel = kernel_for(self.kernel, X)
        rows = kernel._read(X).copy()
        count = None
        if self.n_components is not None:
            count = min(as_integer(self.n_components, "n_components"), rows.shape[0])
        with running(self.n_jobs, self.max_memory, self.verbose) as run:
            kernel = kernel._adapt(rows, None, None)
            bound = about_mean(bind_scalar(kernel, rows, "KernelPCA"))
            checked_diagonal(bound.core, bound.points, run)
            values, vectors, means = _core.leading_eigenpairs(
                bound.core, bound.points, count, True, run
            )
            # Each column sums to 0, which leaves a constant as all that centring does to a query.
            coefficients = vectors / np.sqrt(np.where(values > 0, values, 1))
            intercept = -means @ coefficients
        self._store(
            bound,
            column_names(X),
            kernel_=kernel,
            eigenvalues_=values,
            eigenvectors_=vectors,
            X_fit_=rows,
            _coefficients=coefficients,
            _intercept=intercept,
        )
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Fit, and give the training rows' components without evaluating the kernel again.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The inputs.
        y : object
            Not used; pipelines pass it.

        Returns
        -------
        ndarray of shape (n, k)
        """
        self.fit(X)
        components: Array = self.eigenvectors_ * np.sqrt(self.eigenvalues_)
        return components

    def transform(self, X: ArrayLike) -> Array:
        """Project points on the components.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (m, d)
            The query points.

        Returns
        -------
        ndarray of shape (m, k)
        """
        return self._values(self._read_queries(X))

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)
