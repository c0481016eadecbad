"""What is proved about a kernel on a box.

Let H be the uniform closure of the span of the kernel's sections. A finding bounds H from below by
covers, and from above by terms, features and blind spots. Each of those holds by itself, so a rule
that leaves one out can only turn a verdict into "unknown".
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from opkern._validation import Array
from opkern.diagnostics._proof import spans
from opkern.diagnostics._proof.box import Box, Mask
from opkern.diagnostics._proof.features import FeatureMap
from opkern.diagnostics._proof.spans import Span

Reasons: TypeAlias = tuple[str, ...]


def gather(groups: Iterable[Reasons]) -> Reasons:
    """The reasons in order, each once."""
    return tuple(dict.fromkeys(reason for group in groups for reason in group))


class Half(NamedTuple):
    """The fields without curl, or those without divergence, of some columns in this order."""

    kind: Literal["curl", "divergence"]
    columns: tuple[int, ...]


class Cover(NamedTuple):
    """H holds ``g(x[columns])·v`` for every continuous g, and every v in ``span``.

    With ``half``, v is instead any function of a stationary kernel whose spectrum is that half of
    the whole space at almost every frequency.
    """

    columns: Mask
    span: Span = None
    reasons: Reasons = ()
    local: bool = False  # the proof depends on the size or place of the box
    half: Half | None = None

    def because(self, reason: str) -> Cover:
        return self._replace(reasons=(*self.reasons, reason))


class Term(NamedTuple):
    """Functions with values in ``span`` that are polynomials of at most these degrees.

    A degree is 0 for a column that is not read, and inf where nothing is known.
    """

    degrees: Array
    span: Span = None
    reasons: Reasons = ()

    @classmethod
    def reading(cls, columns: Mask, span: Span = None, reasons: Reasons = ()) -> Term:
        return cls(np.where(columns, np.inf, 0), span, reasons)


class Measure(NamedTuple):
    """``Σ_j weights[j]·δ(points[j])``. Weights of one column work along any output."""

    points: Array
    weights: Array

    def as_built(self, extent: float, level: int) -> Measure:
        """The ``build`` of a blind spot that is this measure."""
        return self


@dataclass(frozen=True, eq=False)
class BlindSpot:
    """A measure on the box that annihilates the kernel. It is built only when it is needed.

    ``build(extent, level)`` ignores its arguments if the measure is exact. Otherwise it is a
    quadrature, finer with each level, of a curve or surface across this share of the box.
    """

    build: Callable[[float, int], Measure]
    size: int  # about how many points it has
    n_outputs: int  # the columns of its weights
    reasons: Reasons
    exact: bool = True
    local: bool = False  # another box may have no such measure
    balanced: bool = False  # it annihilates constants too
    collision: bool = False  # two points at which every function of the kernel is equal

    @classmethod
    def at(cls, points: Array, weights: Array, reason: str, *, local: bool = False) -> BlindSpot:
        build = Measure(points, weights).as_built
        return cls(build, len(points), weights.shape[1], (reason,), local=local)

    @classmethod
    def of_pair(cls, points: Array, reason: str, *, local: bool) -> BlindSpot:
        spot = cls.at(points, np.array([[1.0], [-1.0]]), reason, local=local)
        return replace(spot, balanced=True, collision=True)

    @cached_property
    def key(self) -> tuple[bytes, bytes]:
        """Equal for equal measures."""
        points, weights = self.build(1, 0)
        return points.tobytes(), weights.tobytes()

    def moved(self, move: Callable[[Array], Array]) -> BlindSpot:
        """The same weights at other points."""

        def build(extent: float, level: int) -> Measure:
            points, weights = self.build(extent, level)
            return Measure(move(points), weights)

        return replace(self, build=build)

    def on_output(self, output: int, n_outputs: int) -> BlindSpot:
        """A scalar measure as one that reads a single output."""

        def build(extent: float, level: int) -> Measure:
            points, weights = self.build(extent, level)
            return Measure(points, weights * np.eye(1, n_outputs, output))

        return replace(
            self, build=build, n_outputs=n_outputs, collision=self.collision and n_outputs == 1
        )

    def because(self, reason: str) -> BlindSpot:
        return replace(self, reasons=(*self.reasons, reason))


@dataclass(frozen=True, eq=False)
class Finding:
    """Every function of the kernel is a sum of one from each term; the zero kernel has no terms."""

    box: Box
    n_outputs: int
    terms: tuple[Term, ...]
    covers: tuple[Cover, ...] = ()
    features: FeatureMap | None = None
    blind_spots: tuple[BlindSpot, ...] = ()
    linear: Mask | None = None  # H holds these columns themselves; for scalar kernels
    slices: tuple[Mask, ...] = ()  # sets of columns worth a look with the others held still

    @classmethod
    def zero(cls, box: Box, n_outputs: int) -> Finding:
        return cls(box, n_outputs, (), features=FeatureMap.constant(np.zeros((0, n_outputs))))

    @classmethod
    def opaque(cls, box: Box, n_outputs: int) -> Finding:
        """Nothing is known."""
        return cls(box, n_outputs, (Term.reading(box.free),))

    @classmethod
    def exactly(cls, box: Box, n_outputs: int, cover: Cover) -> Finding:
        """H is this cover, and no more."""
        limits = () if cover.span is None else cover.reasons
        return cls(box, n_outputs, (Term.reading(cover.columns, cover.span, limits),), (cover,))

    @cached_property
    def reads(self) -> Mask:
        """The columns that the kernel may depend on."""
        mask = self.box.mask()
        for term in self.terms:
            mask |= term.degrees > 0
        return mask & self.box.free

    @property
    def is_constant(self) -> bool:
        return not self.reads.any()

    @cached_property
    def span(self) -> Span:
        """A subspace that holds every value of every function."""
        return spans.join([term.span for term in self.terms], self.n_outputs)

    @property
    def separated(self) -> Mask:
        """Columns in which two points cannot differ if all functions are equal at both."""
        mask = self.box.mask() if self.linear is None else self.linear.copy()
        for cover in self.covers:
            mask |= cover.columns
        return mask

    def covers_of(self, columns: Mask) -> list[Cover]:
        """The covers that hold every function of these columns."""
        return [c for c in self.covers if c.half is None and c.columns[columns].all()]

    @cached_property
    def proof(self) -> Cover | None:
        """A cover that shows the kernel to be universal; one for every box if there is one."""
        covers = self.covers_of(self.box.free)
        for chosen in ([cover for cover in covers if not cover.local], covers):
            if chosen and (cover := merged(chosen, self.n_outputs)).span is None:
                return cover
        return None


def merged(covers: list[Cover], n_outputs: int) -> Cover:
    """One cover for all that these give on the columns that they share."""
    for cover in covers:
        if cover.span is None or len(covers) == 1:
            return cover
    span = spans.join([cover.span for cover in covers], n_outputs)
    reasons = gather(cover.reasons for cover in covers)
    if span is None:
        reasons += ("The matrices of these terms add up to a definite one (Theorem 13).",)
    columns = np.logical_and.reduce([cover.columns for cover in covers])
    return Cover(columns, span, reasons, any(cover.local for cover in covers))
