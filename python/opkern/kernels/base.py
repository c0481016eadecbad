"""The interface that every kernel shares.

A kernel holds parameters. To be evaluated it builds a ``Twin``: its node in the C++ core, and the
function that prepares points for that node. A new kernel implements ``_build``, and lists the
arguments that are themselves kernels in ``_part_names``.

Estimators use these private hooks, in this order::

    kernel = kernel._with_positions(X)      # DataFrame names in .on(...) become positions
    rows = kernel._read(X)                  # any container to Rows; Task labels are encoded
    kernel = kernel._adapt(rows, Y, weights)        # an independent copy without "auto"
    complaint = kernel._idle_complaint(rows)        # None, or the text of a warning
    bound = BoundKernel(kernel, rows)       # see _bound.py: all that a fit and a fitted model need
"""

from __future__ import annotations

import copy
import inspect
import numbers
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator
from sklearn.base import BaseEstimator

from opkern._runtime import running
from opkern._validation import (
    Array,
    Indices,
    Rows,
    as_finite,
    as_outputs,
    as_rows,
    as_weights,
    column_names,
)
from opkern.kernels._jet import Jet, same_layout
from opkern.kernels._labels import encode_labels, holds_labels
from opkern.kernels._pair import Pair
from opkern.kernels._sample import Sample
from opkern.kernels._twin import Twin


class Kernel(BaseEstimator):
    """A function from two points to a T×T matrix. With T = 1 the kernel is scalar.

    Kernels combine by ``k1 + k2``, ``k1 * k2`` (entry by entry), ``c * k`` and ``k ** p``.
    Wherever outputs are stacked, output ``p`` of point ``i`` has the index ``i * T + p``.
    Parameters are checked when the kernel is first used.
    """

    _part_names: ClassVar[tuple[str, ...]] = ()
    # True if permuting the columns of both points changes the kernel only through its parts.
    _keeps_symmetry: ClassVar[bool] = False
    # Makes NumPy scalars leave ``c * k`` to __rmul__.
    __array_ufunc__ = None

    def __call__(
        self,
        X: ArrayLike,
        Z: ArrayLike | None = None,
        *,
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
    ) -> Array:
        """Compute the block Gram matrix.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The points of the rows.
        Z : array-like, DataFrame or sparse matrix of shape (m, d), optional
            The points of the columns; ``X`` by default.
        n_jobs : int, optional
            The number of threads; every available core by default.
        max_memory : int or str, optional
            A larger matrix is refused. The default is half of the memory that is free.

        Returns
        -------
        ndarray of shape (n * T, m * T)
            Entry ``[i * T + p, j * T + q]`` is ``K(X[i], Z[j])[p, q]``.
        """
        return self._pair(X, Z, n_jobs).matrix(n_jobs, max_memory)

    def diag(self, X: ArrayLike) -> Array:
        """Compute the diagonal of ``k(X)`` without the rest.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The points.

        Returns
        -------
        ndarray of shape (n * T,)
        """
        return self._pair(X, None, None).diagonal()

    def apply(
        self, X: ArrayLike, Z: ArrayLike | None, C: ArrayLike, *, n_jobs: int | None = None
    ) -> Array:
        """Compute ``Σ_j K(X[i], Z[j]) @ C[j]`` without storing the Gram matrix.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            Where to evaluate the sum.
        Z : array-like, DataFrame or sparse matrix of shape (m, d), or None
            The points of the sum. None means ``X``.
        C : array-like of shape (m, T)
            The coefficients. A scalar kernel takes (m,), or any number of columns.
        n_jobs : int, optional
            The number of threads; every available core by default.

        Returns
        -------
        ndarray
            The shape of ``C``, with n rows.
        """
        return self._pair(X, Z, n_jobs).apply(C, n_jobs)

    def operator(
        self, X: ArrayLike, Z: ArrayLike | None = None, *, n_jobs: int | None = None
    ) -> LinearOperator:
        """Wrap ``k(X, Z)`` as an operator that never stores the matrix.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The points of the rows.
        Z : array-like, DataFrame or sparse matrix of shape (m, d), optional
            The points of the columns; ``X`` by default.
        n_jobs : int, optional
            The number of threads; every available core by default.

        Returns
        -------
        scipy.sparse.linalg.LinearOperator of shape (n * T, m * T)
        """
        return self._pair(X, Z, n_jobs).operator(n_jobs)

    def on(self, columns: int | str | slice | Sequence[int | str] | ArrayLike) -> Kernel:
        """Restrict the kernel to some columns of the inputs.

        Parameters
        ----------
        columns : int, str, slice or sequence
            Positions, or the names of a DataFrame's columns.

        Returns
        -------
        OnColumns
        """
        from opkern.kernels.columns import OnColumns

        return OnColumns(self, columns)

    def adapt(
        self, X: ArrayLike, Y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Copy the kernel, with every ``"auto"`` set from the data.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n, d)
            The inputs. Column names in the kernel become positions.
        Y : array-like of shape (n,) or (n, T), optional
            The outputs, with NaN where nothing was observed. ``B="auto"`` needs them.
        sample_weight : array-like of shape (n,), or broadcastable to (n, T), optional
            Rows without an observation of positive weight are left out.

        Returns
        -------
        Kernel
        """
        kernel = self._with_positions(X)
        rows = kernel._read(X)
        n = rows.shape[0]
        outputs = None if Y is None else as_outputs(Y, n, "Y").reshape(n, -1)
        weights = None
        if sample_weight is not None:
            like = as_finite(sample_weight, "sample_weight") if outputs is None else outputs
            weights = as_weights(sample_weight, n, like.shape[1] if like.ndim == 2 else 1)
        return kernel._adapt(rows, outputs, weights)

    def __repr__(self) -> str:
        # scikit-learn's layout takes time exponential in the depth of nesting.
        defaults = inspect.signature(type(self)).parameters
        texts = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        given = (f"{k}={text}" for k, text in texts.items() if text != repr(defaults[k].default))
        return f"{type(self).__name__}({', '.join(given)})"

    def __add__(self, other: Kernel) -> Kernel:
        from opkern.kernels.algebra import Sum

        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> Kernel:
        # The built-in sum() starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        from opkern.kernels.algebra import Product, Scaled

        if isinstance(other, Kernel):
            return Product(self, other)
        return Scaled(self, other) if isinstance(other, numbers.Real) else NotImplemented

    def __rmul__(self, factor: float) -> Kernel:
        return self.__mul__(factor)

    def __pow__(self, exponent: int) -> Kernel:
        from opkern.kernels.algebra import Power

        return Power(self, exponent)

    # Hooks for estimators.

    def _with_positions(self, X: object) -> Self:
        """The kernel with the names of ``X``'s columns replaced by their positions."""
        names = column_names(X) if self._part_names else None
        return self if names is None else self._resolve(names)

    def _read(self, X: Any, name: str = "X") -> Rows:
        """Validate inputs. A label has the same code in every call, so nothing is remembered."""
        if holds_labels(X):
            X = encode_labels(X, self._readers, name)
        return as_rows(X, name)

    def _adapt(self, rows: Rows, Y: Array | None, weights: Array | None) -> Self:
        """``adapt`` for validated arguments: ``Y`` and ``weights`` are (n, T) or None."""
        return self._adapted(Sample.observed(rows, Y, weights))

    def _idle_complaint(self, rows: Rows) -> str | None:
        """A warning's text, if an adapted kernel's length scales let no row see another."""
        return self._idleness(Sample.observed(rows, None, None))

    def _terms(self) -> list[Kernel]:
        """Kernels that add up to this one."""
        return [self]

    # What a kernel implements or overrides.

    def _build(self, example: Jet) -> Twin:
        """Check the parameters and make the twin, for inputs that look like ``example``."""
        raise NotImplementedError(
            f"{type(self).__name__} has no formula; wrap a function of your own in Custom."
        )

    def _sample_for(self, part: str, sample: Sample) -> Sample:
        """The data that a part receives."""
        return sample

    def _columns_for(self, part: str, columns: list[Any]) -> list[Any] | None:
        """Which of ``columns`` a part receives unchanged, or None if it gets other values."""
        return columns

    def _automatic(self, sample: Sample) -> dict[str, Any]:
        """Values for the kernel's own parameters that are "auto"."""
        return {}

    def _is_invariant(self, permutations: Indices) -> bool:
        """Whether ``K(x[g], t[g]) = K(x, t)`` is known to hold for every row g of the array."""
        return self._keeps_symmetry and all(
            part._is_invariant(permutations) for _, part in self._parts()
        )

    def _idleness(self, sample: Sample) -> str | None:
        """By default a kernel is idle if any part is, as a product is."""
        for name, part in self._parts():
            if complaint := part._idleness(self._sample_for(name, sample)):
                return complaint
        return None

    def _coordinates(self, sample: Sample) -> Iterator[Array]:
        """Images of the rows, in length scales, that lie near where the kernel links them."""
        for name, part in self._parts():
            yield from part._coordinates(self._sample_for(name, sample))

    def _check_labels(self, labels: list[Any], where: str) -> None:
        """Accept or refuse the distinct entries of a column of text that this kernel reads."""
        raise ValueError(
            f"{where} holds the text {next(v for v in labels if isinstance(v, str))!r}, but "
            f"{type(self).__name__} needs numbers; read labels with Task().on([column]), and "
            "keep other kernels off that column with .on(...)."
        )

    # Walks over the tree.

    def _parts(self) -> Iterator[tuple[str, Kernel]]:
        for name in self._part_names:
            yield name, self._part(name)

    def _part(self, name: str) -> Kernel:
        return as_kernel(getattr(self, name), f"{name} of {type(self).__name__}")

    def _build_scalar(self, name: str, example: Jet) -> Twin:
        """The twin of a part that must be scalar."""
        twin = self._part(name)._build(example)
        if twin.core.n_outputs != 1:
            raise ValueError(
                f"{name} of {type(self).__name__} must be a scalar kernel, got "
                f"{getattr(self, name)!r}, which has {twin.core.n_outputs} outputs."
            )
        return twin

    def _replace(self, **changes: Any) -> Self:
        """A shallow copy with some parameters changed, far quicker than ``clone``."""
        kernel = object.__new__(type(self))
        kernel.__dict__.update(self.__dict__, **changes)
        return kernel

    def _adapted(self, sample: Sample) -> Self:
        changes = self._automatic(sample)
        for name, part in self._parts():
            changes[name] = part._adapted(self._sample_for(name, sample))
        for name, value in self.__dict__.items():
            if name not in changes:
                changes[name] = _detached(value)
        return self._replace(**changes)

    def _resolve(self, names: list[Any]) -> Self:
        changes = {}
        for name, part in self._parts():
            if (received := self._columns_for(name, names)) is not None:
                changes[name] = part._resolve(received)
        return self._replace(**changes)

    def _readers(self, columns: list[Any]) -> Iterator[tuple[Any, Kernel]]:
        """Pairs of a column and a kernel that reads its values."""
        routes = [(part, self._columns_for(name, columns)) for name, part in self._parts()]
        passed_on = [(part, received) for part, received in routes if received is not None]
        for part, received in passed_on:
            yield from part._readers(received)
        if not passed_on:
            yield from ((column, self) for column in columns)

    def _pair(self, X: Any, Z: Any, n_jobs: int | None) -> Pair:
        """The kernel between the arguments of a public call."""
        kernel, x, z = self._read_pair(X, None if Z is X else Z)
        jet = Jet(x)
        if n_jobs is None:
            return Pair(kernel._build(jet), jet, z)
        with running(n_jobs, work=0):  # maps keep to those threads too
            return Pair(kernel._build(jet), jet, z)

    def _read_pair(self, X: Any, Z: Any) -> tuple[Self, Rows, Rows | None]:
        """The kernel with positions for names, and both inputs in one layout."""
        x_names, z_names = column_names(X), column_names(Z)
        if x_names is not None and z_names is not None and x_names != z_names:
            raise ValueError(
                f"X has the columns {x_names} but Z has {z_names}; "
                "pass the same columns in the same order."
            )
        kernel = self._with_positions(Z if x_names is None else X)
        x = kernel._read(X)
        if Z is None:
            return kernel, x, None
        z = kernel._read(Z, "Z")
        if x.shape[1] != z.shape[1]:
            raise ValueError(
                f"X has {x.shape[1]} columns but Z has {z.shape[1]}; pass the same columns."
            )
        return kernel, *same_layout(x, z)


def as_kernel(value: object, name: str) -> Kernel:
    """``value``, if it is a kernel."""
    if not isinstance(value, Kernel):
        raise TypeError(
            f"{name} must be a kernel from opkern.kernels, such as Gaussian(), got {value!r}; "
            "wrap a function in Custom."
        )
    return value


def _detached(value: Any) -> Any:
    """A copy of a parameter that later changes to the original cannot reach. Functions stay."""
    if isinstance(value, float | int | str | None):
        return value
    if type(value) in (list, tuple):
        return type(value)(map(_detached, value))
    is_data = hasattr(value, "__array__") or isinstance(value, BaseEstimator)
    return copy.deepcopy(value) if is_data else value
