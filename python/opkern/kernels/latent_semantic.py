"""The latent semantic kernel (Cristianini, Shawe-Taylor and Lodhi, 2002)."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from opkern import _core
from opkern._runtime import running
from opkern._validation import Array, Rows, as_integer, dense, is_auto
from opkern.kernels._bound import BoundKernel
from opkern.kernels._jet import Jet
from opkern.kernels._sample import Sample
from opkern.kernels.base import Kernel
from opkern.kernels.dot import Linear
from opkern.kernels.features import FeatureKernel


class _Decomposition(NamedTuple):
    parameters: Any  # the fingerprint of those that it was computed for
    weights: Array  # V Λ^(−1/2), or Dᵀ times that for a linear base


class LatentSemantic(FeatureKernel):
    """``base(x, D) V Λ⁻¹ Vᵀ base(D, t)``, with (Λ, V) the leading eigenpairs of ``base(D, D)``.

    It compares two points only along the main directions of the documents D, which are not
    centred. Texts that share no word can then be alike, if their words occur together in D. With
    the default base, ``features`` is the truncated singular value decomposition's projection.

    Parameters
    ----------
    n_components : int
        The number of eigenpairs, and so of features; at most one for each document is used. The
        feature of an eigenvalue of 0 is 0.
    base : Kernel, optional
        A scalar kernel; ``Linear()`` by default.
    documents : array-like, DataFrame or sparse matrix of shape (n, d), or "auto", default="auto"
        D, in the columns that this kernel receives. "auto" is the training rows. Unlabelled
        documents can be passed here.
    """

    _part_names = ("base",)
    _decomposition: _Decomposition | None = None

    def __init__(
        self, n_components: int, base: Kernel | None = None, documents: ArrayLike = "auto"
    ) -> None:
        self.n_components = n_components
        self.base = base
        self.documents = documents

    def _parts(self) -> Iterator[tuple[str, Kernel]]:
        return iter(()) if self.base is None else super()._parts()

    def _resolve(self, names: list[Any]) -> Self:
        own = getattr(self.documents, "columns", None)
        if own is not None and list(own) != names:
            raise ValueError(
                f"documents has the columns {list(own)}, but the kernel receives {names}; "
                "pass the same columns in the same order."
            )
        return super()._resolve(names)

    def _automatic(self, sample: Sample) -> dict[str, Any]:
        rows = sample.load()[0] if is_auto(self.documents) else self._documents()
        return {"documents": rows.copy()}

    def _documents(self) -> Rows:
        if is_auto(self.documents):
            raise ValueError(
                'LatentSemantic still has documents="auto"; '
                "call kernel.adapt(X) to set it from the data, or pass the documents."
            )
        return self._read(self.documents, "documents")

    def _feature_map(self, example: Jet) -> Callable[[Jet], Jet]:
        documents = self._documents()
        if documents.shape[1] != example.width:
            raise ValueError(
                f"documents has {documents.shape[1]} column(s), but LatentSemantic receives "
                f"{example.width}; give both the same columns, as one vectoriser does."
            )
        if self.base is None or type(self.base) is Linear:
            return self._linear_map(documents)
        self._build_scalar("base", Jet(documents))
        bound = BoundKernel(self.base, documents)
        weights = self._weights(bound)

        def feature_map(jet: Jet) -> Jet:
            with running() as run:
                values = bound.apply(jet.values, weights, run)
                if jet.tangent is None:
                    return Jet(values)
                own = BoundKernel(bound.kernel, dense(documents))
                return Jet(values, own.derivative(jet.values, jet.tangent, weights, run))

        return feature_map

    def _linear_map(self, documents: Rows) -> Callable[[Jet], Jet]:
        """``x ↦ x Dᵀ V Λ^(−1/2)``, whose cost does not depend on the number of documents."""
        used = None
        # Hashed words leave most columns empty, and those need no row in the projection.
        if not isinstance(documents, np.ndarray) and 0 < 2 * documents.nnz < documents.shape[1]:
            used = np.unique(documents.indices).astype(np.int64)
            documents = Jet(documents).select(used).values
        topics = self._weights(BoundKernel(Linear(), documents))

        def feature_map(jet: Jet) -> Jet:
            if used is not None:
                jet = jet.select(used)
            return Jet(jet.values @ topics, None if jet.tangent is None else jet.tangent @ topics)

        return feature_map

    def _weights(self, bound: BoundKernel) -> Array:
        """The decomposition is remembered, by copies too, until a parameter changes."""
        count = min(as_integer(self.n_components, "n_components"), bound.points.size)
        parameters = (count, _fingerprint(bound.kernel), _fingerprint(bound.rows))
        known = self._decomposition
        if known is None or known.parameters != parameters:
            with running() as run:
                values, vectors, _ = _core.leading_eigenpairs(
                    bound.core, bound.points, count, False, run
                )
                vectors /= np.sqrt(np.where(values > 0, values, 1))
                if type(bound.kernel) is Linear:
                    vectors = bound.rows.T @ vectors
            known = self._decomposition = _Decomposition(parameters, vectors)
        return known.weights


def _fingerprint(value: Any) -> Any:
    """What stays equal as long as a parameter's contents do. A function stands for itself."""
    if isinstance(value, BaseEstimator):
        return type(value), _fingerprint(list(value.get_params(deep=False).values()))
    if isinstance(value, list | tuple):
        return [_fingerprint(item) for item in value]
    if sparse.issparse(value):
        rows = value.tocsr()
        return rows.shape, _fingerprint([rows.indptr, rows.indices, rows.data])
    if not hasattr(value, "__array__"):
        return value
    array = np.ascontiguousarray(value)
    if array.dtype.hasobject:
        return array.tolist()
    return (
        array.shape,
        array.dtype,
        hashlib.sha1(array.view(np.uint8).data, usedforsecurity=False).digest(),
    )
