"""The ``cv`` parameter and the ``groups`` argument, as sets of rows to leave out."""

from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, check_cv

from opkern._validation import Indices, as_integer, is_missing

Method: TypeAlias = Literal["leave-one-out", "leave-group-out", "folds"]

_AUTOMATIC_FOLDS = 5


class Splits(NamedTuple):
    """Pairs of training and test rows. Where they partition the rows, ``labels`` says it all."""

    method: Method
    size: int
    labels: Indices | None  # the split that tests each row, which trains on all other rows
    listed: tuple[tuple[Indices, Indices], ...] = ()  # the pairs, if there are no labels

    @classmethod
    def read(cls, cv: Any, X: Any, y: Any, groups: Any, n_rows: int) -> "Splits":
        """Validate the user's arguments."""
        labels = None if groups is None else as_labels(groups, n_rows)
        if cv is None and labels is None:
            return cls("leave-one-out", n_rows, np.arange(n_rows))
        available = n_rows if labels is None else int(labels.max()) + 1
        if cv is None:
            if available == 1:
                raise ValueError("groups has one value, so nothing is left to train on; pass more.")
            return cls("leave-group-out", available, labels)
        if isinstance(cv, Real):
            count = as_integer(cv, "cv", low=2)
            if count > available:
                unit = "sample(s)" if labels is None else "group(s)"
                raise ValueError(f"cv={count} is more than the {available} {unit}; lower it.")
            cv = KFold(count) if labels is None else GroupKFold(count)
        elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
            raise TypeError(
                "cv must be None, a number of folds, a scikit-learn splitter or a list of "
                f"(train, test) rows, got {cv!r}."
            )
        return cls._of_pairs(check_cv(cv).split(X, y, None if labels is None else groups), n_rows)

    @classmethod
    def _of_pairs(cls, pairs: Iterable[tuple[Any, Any]], n_rows: int) -> "Splits":
        # Training rows that are just the others are not kept: a splitter may give n pairs.
        compact: list[tuple[Indices | None, Indices]] = []
        for given_train, given_test in pairs:
            train, test = _as_rows(given_train, n_rows), _as_rows(given_test, n_rows)
            covers = (np.bincount(np.concatenate([train, test]), minlength=n_rows) == 1).all()
            compact.append((None if covers else train, test))
        if not compact:
            raise ValueError("cv gave no splits; pass a list or a splitter, not a used generator.")
        tested = np.concatenate([test for _, test in compact])
        if all(train is None for train, _ in compact) and np.array_equal(
            np.sort(tested), np.arange(n_rows)
        ):
            labels = np.empty(n_rows, np.int64)
            labels[tested] = np.repeat(np.arange(len(compact)), [len(t) for _, t in compact])
            return cls("folds", len(compact), labels)
        listed = tuple(
            (np.delete(np.arange(n_rows), test) if train is None else train, test)
            for train, test in compact
        )
        return cls("folds", len(listed), None, listed)

    def pairs(self) -> Iterator[tuple[Indices, Indices]]:
        """The training and test rows of each split."""
        yield from self.listed
        if self.labels is not None:
            for label in range(self.size):
                yield np.flatnonzero(self.labels != label), np.flatnonzero(self.labels == label)

    def merged(self, seed: int) -> "Splits":
        """A few folds, each a random set of these groups."""
        assert self.labels is not None
        count = min(self.size, _AUTOMATIC_FOLDS)
        folds = np.random.default_rng(seed).permutation(self.size) % count
        return Splits("folds", count, folds[self.labels])

    def first(self) -> "Splits":
        """The first split alone."""
        return Splits("folds", 1, None, (next(self.pairs()),))


def as_labels(groups: Any, n_rows: int) -> Indices:
    """Numbers from 0, equal where the groups are."""
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(
            f"groups must have shape ({n_rows},), one label for each row of X, got {values.shape}."
        )
    is_object = values.dtype.kind == "O"
    if any(map(is_missing, values.tolist())) if is_object else (values != values).any():
        raise ValueError("groups has a missing label; give every row a group, if only its own.")
    if not is_object:
        return np.unique(values, return_inverse=True)[1].astype(np.int64)
    numbers: dict[Any, int] = {}  # objects of mixed types cannot be sorted
    return np.array([numbers.setdefault(label, len(numbers)) for label in values.tolist()])


def _as_rows(given: Any, n_rows: int) -> Indices:
    try:
        rows: Indices = np.arange(n_rows)[np.asarray(given)] if len(given) else np.arange(0)
    except IndexError as error:
        raise ValueError(f"cv must list rows of X, which has {n_rows}: {error}.") from error
    if rows.ndim != 1 or not rows.size:
        raise ValueError(f"Each split of cv needs training rows and test rows, got {given!r}.")
    return np.sort(rows)
