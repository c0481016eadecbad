"""Conversion of users' data and parameters, with errors that name the argument and the fix.

No function here modifies its argument, but the result may share memory with it.
"""

import math
import numbers
import sys
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg.lapack import dpotrf

from opkern import _core

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Rows: TypeAlias = Array | sparse.csr_array
"""Validated inputs, (n, d): a C-contiguous array or canonical CSR, in float64 and finite."""

_Name = TypeVar("_Name", bound=str)

_FLOAT64 = np.dtype(np.float64)
# Rounding in float32, where users' matrices are often made, stays under this share of a diagonal.
_MATRIX_TOLERANCE = 1e-6


def is_auto(value: object) -> bool:
    """Whether a parameter, which may be an array, is the string "auto"."""
    return isinstance(value, str) and value == "auto"


def column_names(X: object) -> list[Any] | None:
    """The column labels of a DataFrame, or None for any other container."""
    columns = getattr(X, "columns", None)
    return None if columns is None else list(columns)


def is_missing(value: object) -> bool:
    """Whether one entry of an object array is None, NaN or ``pd.NA``."""
    pandas = sys.modules.get("pandas")
    return (
        value is None
        or (pandas is not None and value is pandas.NA)
        or (isinstance(value, float) and math.isnan(value))
    )


def as_floats(value: Any, name: str) -> Array:
    """Any real container as a C-contiguous float64 array. Masked and missing entries become NaN."""
    if type(value) is np.ndarray and value.dtype is _FLOAT64 and value.flags.c_contiguous:
        return value
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.nan, as_floats(value.data, name))
    if _is_numeric_frame(value):
        # NumPy would make an object of every entry if a column is boolean or nullable.
        return np.ascontiguousarray(value.to_numpy(np.float64, na_value=np.nan))
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is ragged; give every row the same length.") from error
    if array.dtype.kind == "O":
        return _objects_as_floats(array, name)
    if array.dtype.kind not in "fiub":
        raise _not_real(array.flat[0] if array.size else array.dtype.type(), name)
    return np.asarray(array, dtype=np.float64, order="C")


def _is_numeric_frame(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return (
        pandas is not None
        and isinstance(value, pandas.DataFrame)
        and all(dtype.kind in "fiub" for dtype in value.dtypes.tolist())
    )


def _not_real(entry: object, name: str) -> Exception:
    if isinstance(entry, str | bytes):
        return ValueError(f"{name} must hold numbers, got the text {str(entry)!r}; encode it.")
    if isinstance(entry, complex | np.complexfloating):
        return ValueError(
            f"Complex data not supported: {name} holds {entry}; "
            "pass the real and imaginary parts as separate columns."
        )
    return TypeError(f"{name} must hold real numbers, got {entry!r}; convert it to numbers.")


def _objects_as_floats(array: NDArray[Any], name: str) -> Array:
    entries = array.ravel().tolist()
    kinds = set(map(type, entries))
    # float() would parse text, drop an imaginary part and count a date's ticks.
    refused = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)
    if any(issubclass(kind, refused) for kind in kinds):
        raise _not_real(next(entry for entry in entries if isinstance(entry, refused)), name)
    if not all(issubclass(kind, int | float) for kind in kinds):
        entries = [math.nan if is_missing(entry) else entry for entry in entries]
    try:
        return np.fromiter(map(float, entries), np.float64, array.size).reshape(array.shape)
    except TypeError as error:
        raise TypeError(f"{name} must hold real numbers: {error}.") from error


def _refuse_entries(array: Array, bad: NDArray[np.bool_], name: str, rule: str) -> None:
    if bad.any():
        index = [int(i) for i in np.argwhere(bad)[0]]
        entry = array[tuple(index)]
        place = f" at {index}" if index else ""
        raise ValueError(f"{name} contains {'NaN' if np.isnan(entry) else entry}{place}; {rule}.")


def as_finite(value: Any, name: str) -> Array:
    """As ``as_floats``, refusing NaN and inf."""
    array = as_floats(value, name)
    if not _core.all_finite(array):
        _refuse_entries(array, ~np.isfinite(array), name, "every entry must be finite")
    return array


def as_rows(X: Any, name: str = "X") -> Rows:
    """Inputs in any container as ``Rows``, with at least one row and one column."""
    if type(X) is not np.ndarray and sparse.issparse(X):
        _check_table_shape(X.shape, name)
        rows = sparse.csr_array(X)
        rows.data = as_floats(rows.data, name)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        as_finite(rows.data, f"{name} (its stored values)")
        return rows
    array = as_finite(X, name)
    if array.ndim != 2 or not array.size:
        _check_table_shape(array.shape, name)
    return array


def _check_table_shape(shape: tuple[int, ...], name: str) -> None:
    # The wording is the one that scikit-learn's estimator checks look for.
    if len(shape) != 2:
        raise ValueError(
            f"{name} must have two axes (rows, columns), got shape {shape}. Reshape your data "
            "with reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row."
        )
    for size, unit in zip(shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"{name} has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
            )


def dense(rows: Rows) -> Array:
    """``rows`` as an array."""
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def as_outputs(Y: Any, n_rows: int | None = None, name: str = "y") -> Array:
    """Outputs, (n,) or (n, T) as given, with NaN where nothing was observed."""
    array = as_floats(Y, name)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must have shape (n,) or (n, T), not empty, got {array.shape}.")
    if n_rows is not None and len(array) != n_rows:
        raise ValueError(
            f"{name} has {len(array)} rows but X has {n_rows}; pass one row of {name} for each."
        )
    if not _core.all_finite(array):
        _refuse_entries(array, np.isinf(array), name, "use NaN for a value that was not observed")
    return array


def as_weights(sample_weight: Any, n_rows: int, n_outputs: int) -> Array:
    """Weights by row, or with two axes, as a read-only (n, T) view. One number counts for all."""
    weights = as_non_negative(sample_weight, "sample_weight")
    shape = (n_rows, n_outputs)
    if weights.shape == (n_rows,):
        weights = weights[:, None]
    if weights.ndim not in (0, 2) or any(
        size not in (1, full) for size, full in zip(weights.shape, shape, strict=False)
    ):
        raise ValueError(
            f"sample_weight must have shape ({n_rows},), or two axes that broadcast to {shape}, "
            f"got {weights.shape}."
        )
    return np.broadcast_to(weights, shape)


def as_non_negative(value: Any, name: str) -> Array:
    """An array of finite numbers, none below 0."""
    array = as_finite(value, name)
    _refuse_entries(array, array < 0, name, "no entry may be negative")
    return array


def as_number(value: object, name: str, *, low: float = -math.inf, high: float = math.inf) -> float:
    """One finite real number in [low, high]."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | int | numbers.Real):
        raise TypeError(f"{name} must be a real number, got {value!r}.")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, got {number}.")
    if not low <= number <= high:
        bounds = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise ValueError(f"{name} must be {bounds}, got {value}.")
    return number


def as_positive(value: object, name: str) -> float:
    """One finite number above 0."""
    number = as_number(value, name)
    if number <= 0:
        raise ValueError(f"{name} must be positive, got {value}.")
    return number


def as_integer(value: object, name: str, *, low: int = 1) -> int:
    """One whole number, at least ``low``."""
    number = as_number(value, name)
    if number < low or not number.is_integer():
        raise ValueError(f"{name} must be an integer of at least {low}, got {value}.")
    return int(value) if isinstance(value, numbers.Integral) else int(number)


def as_flag(value: object, name: str) -> bool:
    """True or False."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def as_choice(value: object, name: str, options: tuple[_Name, ...]) -> _Name:
    """The option that equals ``value``."""
    if isinstance(value, str) and value in options:
        return options[options.index(value)]
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {options}, got {value!r}.")


def as_scales(value: Any, name: str, n_columns: int, *, allow_infinite: bool = False) -> Array:
    """One positive number or one per column, as an array of shape (1,) or (n_columns,)."""
    if type(value) in (float, int) and 0 < value < math.inf:
        return np.array([value], dtype=np.float64)
    if value is None or isinstance(value, bool):
        raise TypeError(f"{name} must be a positive number or one per column, got {value!r}.")
    scales = np.atleast_1d(as_floats(value, name))
    if scales.shape not in ((1,), (n_columns,)):
        raise ValueError(
            f"{name} has shape {scales.shape} but the kernel receives {n_columns} column(s); "
            "pass one number, or one per column."
        )
    if not (scales.min() > 0 and (allow_infinite or scales.max() < math.inf)):
        raise ValueError(
            f"{name} must be positive{'' if allow_infinite else ' and finite'}, got {value}; "
            "pass a distance on the scale of the inputs."
        )
    return scales


def as_symmetric(value: Any, name: str) -> Array:
    """A new, exactly symmetric matrix, from one that is symmetric up to rounding."""
    matrix = as_finite(value, name)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"{name} must be a square matrix, got shape {matrix.shape}.")
    if (matrix == matrix.T).all():
        return matrix.copy()
    root = np.sqrt(np.abs(matrix.diagonal()))
    scale = np.maximum(np.outer(root, root), np.abs(matrix))
    uneven = np.abs(matrix - matrix.T) > _MATRIX_TOLERANCE * scale
    if uneven.any():
        p, q = np.argwhere(uneven)[0]
        raise ValueError(
            f"{name} must be symmetric, but {name}[{p}, {q}] is {matrix[p, q]:g} and "
            f"{name}[{q}, {p}] is {matrix[q, p]:g}; pass the mean of it and its transpose."
        )
    return (matrix + matrix.T) / 2


def as_semidefinite(value: Any, name: str) -> Array:
    """A new symmetric positive semidefinite matrix, judged at a unit diagonal (free of units)."""
    matrix = as_symmetric(value, name)
    if dpotrf(matrix)[1] == 0:  # most are definite, which a Cholesky factor shows at little cost
        return matrix
    diagonal = matrix.diagonal()
    root = np.sqrt(np.where(diagonal == 0, 1.0, np.abs(diagonal)))
    least = np.linalg.eigvalsh(matrix / np.outer(root, root))[0]
    if least < -_MATRIX_TOLERANCE or matrix[diagonal == 0].any():
        raise ValueError(
            f"{name} must be positive semidefinite, but has the eigenvalue "
            f"{np.linalg.eigvalsh(matrix)[0]:.6g}; shrink its off-diagonal entries, "
            "or build it with opkern.coupling."
        )
    return matrix
