"""``diagnose``: from the user's arguments to a report."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from opkern._runtime import running
from opkern._validation import Array, Rows, column_names
from opkern.diagnostics._cross_validation import Subsample
from opkern.diagnostics._domain import bounds_of, make_box, read_domain
from opkern.diagnostics._floor import error_floor
from opkern.diagnostics._proof.box import Box
from opkern.diagnostics._proof.finding import BlindSpot, Finding, Measure, gather
from opkern.diagnostics._repair import repair
from opkern.diagnostics._rules import NoRule, find_blind_spot, judge
from opkern.diagnostics._rules.registry import count_outputs
from opkern.diagnostics._search import search
from opkern.diagnostics.report import Report
from opkern.estimators._cv.splits import as_labels
from opkern.estimators._observations import Targets
from opkern.kernels.base import Kernel, as_kernel

_SAMPLE_ROWS = 256
_GAP = (
    "No rule proves that the kernel fits every function of all the columns, and none gives a "
    "measure that it misses."
)


def diagnose(
    kernel: Kernel,
    X: ArrayLike | None = None,
    Y: ArrayLike | None = None,
    *,
    domain: tuple[ArrayLike, ArrayLike] | None = None,
    groups: ArrayLike | None = None,
) -> Report:
    """Find out whether a kernel can approximate every continuous target on a box, and if not, why.

    "universal" and "not universal" are proved from the kernel's structure. Where no proof is found
    the verdict is "unknown".

    Parameters
    ----------
    kernel : Kernel
        Any "auto" is set from ``X`` and ``Y``, or else from points spread over ``domain``.
    X : array-like, DataFrame or sparse matrix of shape (n, d), optional
        The inputs. Without ``domain``, the kernel is judged on their bounding box.
    Y : array-like of shape (n,) or (n, T), optional
        The outputs, with NaN where nothing was observed. With them, the report says what the
        kernel's limits cost on these data.
    domain : (low, high), optional
        The corners of the box, each a number or one number per column. A side of length zero is
        widened, and a column that ``Task`` reads ranges over its labels instead.
    groups : array-like of shape (n,), optional
        Rows with the same entry are left out together in cross-validation.

    Returns
    -------
    Report

    Examples
    --------
    Two outputs that must always be equal cannot fit a target whose outputs are 1 and 0:

    >>> from opkern import diagnose
    >>> from opkern.kernels import Gaussian, Separable
    >>> report = diagnose(Separable(Gaussian(1.0), B=[[1, 1], [1, 1]]), domain=(0, 1))
    >>> report.verdict
    'not universal'
    >>> round(report.witness.bound([[1.0, 0.0]]), 3)
    0.707
    >>> diagnose(report.repair, domain=(0, 1)).verdict
    'universal'
    """
    if X is None and domain is None:
        raise ValueError("A kernel is judged on a box; pass X, or domain=(low, high).")
    if X is None and Y is not None:
        raise ValueError("Y needs the inputs at which it was measured; pass X too.")
    if Y is None and groups is not None:
        raise ValueError("groups only serves cross-validation; pass Y too, or leave groups out.")
    given, names = as_kernel(kernel, "kernel")._with_positions(X), column_names(X)
    rows = None if X is None else given._read(X)
    if rows is not None and domain is None:
        corners = bounds_of(rows)
    else:
        corners = read_domain(domain, None if rows is None else rows.shape[1])
    box = make_box(given, *corners, rows, names)
    if rows is None:
        rows = box.sample(int(min(_SAMPLE_ROWS, box.n_points)))
    n = rows.shape[0]
    outputs = None if Y is None else Targets.read(Y, n, None, None).values
    group_ids = None if groups is None else as_labels(groups, n)

    adapted = given._adapt(rows, outputs, None)
    sample = rows[:: -(-n // _SAMPLE_ROWS)]
    with running():  # a proof's matrices are too small for BLAS threads to pay
        adapted.diag(sample)  # the proofs take the parameters as valid, which this checks
        report, finding = assess(adapted, box)
        if outputs is not None and finding.n_outputs not in (1, outputs.shape[1]):
            raise ValueError(
                f"kernel has {finding.n_outputs} outputs but Y has {outputs.shape[1]}; give Y a "
                "column for each, or size the kernel (its B, if it has one) for Y."
            )
        tunable = None
        if report.verdict == "not universal":
            mended, tunable, note = repair(adapted, given, box, sample)
            report = replace(report, repair=mended, _repair_note=note)
    if outputs is None or report.verdict == "not a kernel":
        return report

    if domain is not None:  # the floor is about the data, which may lie outside the domain
        finding = _finding(adapted, make_box(given, *bounds_of(rows), rows, names))
    floor = error_floor(finding, rows, outputs)
    report = replace(report, error_floor=floor.rmse, error_floor_is_exact=floor.is_exact)
    return _cross_validated(report, given, tunable, rows, outputs, group_ids)


def assess(kernel: Kernel, box: Box) -> tuple[Report, Finding]:
    """The verdict on an adapted kernel with its reasons, and the finding behind it."""
    try:
        finding = judge(kernel, box)
    except NoRule as gap:
        T = count_outputs(kernel, box)
        spot, evidence = search(kernel, box, T)
        if spot:
            report = Report("not a kernel", evidence, False, kernel, box, T, spot)
        else:
            report = Report("unknown", (str(gap), *evidence), False, kernel, box, T)
        return report, Finding.opaque(box, T)
    T = finding.n_outputs
    if proof := finding.proof:
        reasons = gather([proof.reasons]) or ("The box is one point, where the kernel is not 0.",)
        return Report("universal", reasons, not proof.local, kernel, box, T), finding
    if spot := find_blind_spot(kernel, finding):
        reasons, spot = gather([spot.reasons]), replace(spot, build=_Builder(kernel, box, spot))
        return Report("not universal", reasons, not spot.local, kernel, box, T, spot), finding
    reasons = (*gather(term.reasons for term in finding.terms), _GAP)
    return Report("unknown", reasons, False, kernel, box, T), finding


class _Builder:
    """A proved blind spot's ``build`` that can be pickled: the copy goes through the proof anew."""

    def __init__(self, kernel: Kernel, box: Box, spot: BlindSpot | None = None) -> None:
        self._kernel, self._box, self._spot = kernel, box, spot

    def __reduce__(self) -> tuple[object, ...]:
        return _Builder, (self._kernel, self._box)

    def __call__(self, extent: float, level: int) -> Measure:
        self._spot = self._spot or find_blind_spot(self._kernel, judge(self._kernel, self._box))
        assert self._spot is not None
        return self._spot.build(extent, level)


def _finding(kernel: Kernel, box: Box) -> Finding:
    try:
        return judge(kernel, box)
    except NoRule:
        return Finding.opaque(box, count_outputs(kernel, box))


def _cross_validated(
    report: Report, kernel: Kernel, repaired: Kernel | None, rows: Rows, Y: Array, groups: Any
) -> Report:
    """The report with held-out errors. Both kernels have their "auto" length scales searched."""
    if (subsample := Subsample.draw(rows, Y, groups, report._n_outputs)) is None:
        return report
    report = replace(report, cv_error=subsample.validate(kernel)[0], cv_rows=len(subsample.Y))
    if repaired is None or report.repair is None:
        return report
    error, tuned = subsample.validate(repaired)
    if not judge(tuned, report._box).proof:  # "auto" hid a column that the subsample holds still
        error, tuned = subsample.validate(report.repair)
    return replace(report, repair=tuned, repair_cv_error=error)
