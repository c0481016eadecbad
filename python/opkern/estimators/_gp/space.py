"""All that is learned, as one vector of values and one vector of coordinates θ."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from opkern._validation import Array, Indices, dense
from opkern.estimators._gp.coordinates import (
    Coordinates,
    Correlation,
    Covariance,
    Logarithms,
    RelativeCovariance,
)
from opkern.kernels._learnable import (
    Kind,
    Path,
    Template,
    node_at,
    parameters,
    sample_at,
    summands,
    with_values,
)
from opkern.kernels._sample import Sample
from opkern.kernels.algebra import Power, Scaled, Sum
from opkern.kernels.base import Kernel
from opkern.kernels.dot import GaussianOf, Polynomial
from opkern.kernels.features import FeatureKernel
from opkern.kernels.maps import Map
from opkern.kernels.radial import DistanceKernel
from opkern.kernels.separable import Separable
from opkern.kernels.symmetrized import Symmetrized
from opkern.kernels.warped import Warped

# In natural logarithms. A variance can sink far under the noise's least, and so stop to matter.
_REACH = {Kind.LENGTH: 14.0, Kind.POSITIVE: 14.0, Kind.SCALE: 36.0, Kind.COUPLING: 36.0}
_NOISE_REACH = 25.0
_NOT_PROPORTIONAL = (Sum, Power, Polynomial, GaussianOf, FeatureKernel)  # to a part


class Parameter(NamedTuple):
    """One that is learned."""

    kind: Kind
    positions: Indices  # in the vector of values, shaped as the parameter
    coordinates: Coordinates
    is_given: bool  # else it is an amplitude, whose value means nothing yet
    spread: Array | None = None  # for a length: the scale of the data, shaped as the parameter
    column: Array | None = None  # for the period of one column: its values
    rank: int = 0  # for the B of a Separable with several outputs


class Space:
    """The parameters of a kernel, of the amplitudes that it lacks, and of the noise.

    Attributes
    ----------
    given
        The vector of values that the user's kernel and noise make.
    template
        The kernel, with its amplitudes.
    terms
        Terms of that kernel, inner ones first: each with a learned parameter that it is
        proportional to, and its share of its sum.
    noise, learned_noise
        The noise's positions in the vector of values, and its parameter unless it is fixed.
    """

    def __init__(
        self,
        kernel: Kernel,
        sample: Sample,
        noise: Array,
        fixed: Collection[str],
        independent_outputs: int,
    ) -> None:
        self.given = np.array([0.0, 1.0])
        self.parameters: list[Parameter] = []
        labels = {}
        for path, kind, value in parameters(kernel):
            labels[path] = positions = self._append(value)
            if "__".join(path) not in fixed:
                self._learn(kernel, path, kind, positions, sample)
        labelled = with_values(kernel, labels)
        if "amplitude" not in fixed:
            labelled = self._with_amplitudes(labelled, independent_outputs)
        self.template = Template(labelled)
        self.terms = list(self._scaled_terms(labelled))
        self.noise = self._append(noise)
        self.learned_noise = None
        if "noise" not in fixed:
            coordinates = Logarithms(np.ones_like(noise), _NOISE_REACH)
            self.learned_noise = Parameter(Kind.POSITIVE, self.noise, coordinates, True)
            self.parameters.append(self.learned_noise)

    def keep_only(self, positions: Collection[int]) -> None:
        """Hold every parameter at its given value, but the noise and those at ``positions``."""
        self.parameters = [
            parameter
            for parameter in self.parameters
            if parameter is self.learned_noise or parameter.positions.flat[0] in positions
        ]

    def anchor(self, values: Array) -> None:
        """Measure each coupling of the outputs against these values, which suit the data."""
        for index, parameter in enumerate(self.parameters):
            if parameter.rank:
                start = values[parameter.positions]
                coordinates = RelativeCovariance(start, parameter.rank, _REACH[Kind.COUPLING])
                self.parameters[index] = parameter._replace(coordinates=coordinates)

    @property
    def reach(self) -> Array:
        """How far each coordinate may go from where the data put it."""
        return np.concatenate([[], *(p.coordinates.reach for p in self.parameters)])

    def encode(self, values: Array) -> Array:
        """θ, for these values or ones near them."""
        return np.concatenate(
            [[], *(p.coordinates.encode(values[p.positions]) for p in self.parameters)]
        )

    def decode(self, theta: Array) -> Array:
        """The vector of values."""
        values = self.given.copy()
        for parameter, own in self._split(theta):
            values[parameter.positions.ravel()] = parameter.coordinates.decode(own)
        return values

    def pull(self, theta: Array, gradient: Array) -> Array:
        """The gradient by θ, from that by the values."""
        return np.concatenate(
            [
                p.coordinates.pull(own, gradient[p.positions.ravel()])
                for p, own in self._split(theta)
            ]
        )

    def _split(self, theta: Array) -> list[tuple[Parameter, Array]]:
        start, pairs = 0, []
        for parameter in self.parameters:
            end = start + len(parameter.coordinates.reach)
            pairs.append((parameter, theta[start:end]))
            start = end
        return pairs

    def _append(self, value: Array) -> Indices:
        positions = np.arange(len(self.given), len(self.given) + value.size).reshape(value.shape)
        self.given = np.append(self.given, value)
        return positions

    def _learn(
        self, kernel: Kernel, path: Path, kind: Kind, positions: Indices, sample: Sample
    ) -> None:
        value, owner, spread = self.given[positions], node_at(kernel, path[:-1]), None
        coordinates: Coordinates
        outputs_rank, column = 0, None
        if kind is Kind.COUPLING:
            rank = getattr(owner, "rank", None)
            coordinates = Covariance(len(value), rank, _REACH[kind])
            if isinstance(owner, Separable) and len(value) > 1:
                outputs_rank = rank or len(value)
        elif kind is Kind.CORRELATION:
            coordinates = Correlation()
        elif kind is Kind.LENGTH:
            by_column = isinstance(owner, DistanceKernel) and value.size > 1
            spread = _spread(sample_at(kernel, path[:-1], sample), value, by_column)
            ties = _orbits(kernel, path[:-1], sample) if by_column else None
            coordinates = Logarithms(value, _REACH[kind], ties)
        else:
            coordinates = Logarithms(value, _REACH[kind])
            if path[-1] == "period":
                rows = sample_at(kernel, path[:-1], sample).load()[0]
                column = dense(rows)[:, 0] if rows.shape[1] == 1 else None
        if len(coordinates.reach):
            self.parameters.append(
                Parameter(kind, positions, coordinates, True, spread, column, outputs_rank)
            )

    def _with_amplitudes(self, labelled: Kernel, independent_outputs: int) -> Kernel:
        """Each term gets a factor unless it has a free one, and each independent output too."""
        terms = list(summands(labelled))
        for path, term in terms if len(terms) > 1 or independent_outputs == 1 else ():
            if self._scale_of(term) is None:
                positions = self._append(np.ones(()))
                coordinates = Logarithms(np.ones(1), _REACH[Kind.SCALE])
                self.parameters.append(Parameter(Kind.SCALE, positions, coordinates, False))
                scaled = Scaled(term, positions.item())
                labelled = with_values(labelled, {path: scaled}) if path else scaled
        if independent_outputs == 1:
            return labelled
        positions = self._append(np.eye(independent_outputs))
        diagonal = Covariance(independent_outputs, 0, _REACH[Kind.COUPLING])
        self.parameters.append(Parameter(Kind.COUPLING, positions, diagonal, False))
        return Separable(labelled, positions)

    def _scaled_terms(self, labelled: Kernel) -> Iterator[tuple[Template, Parameter, float]]:
        terms = [term for _, term in summands(labelled)]
        for term in terms:
            if isinstance(term, Separable | Scaled) and isinstance(term.base, Sum):
                yield from self._scaled_terms(term.base)
            if (scale := self._scale_of(term)) is not None:
                yield Template(term), scale, 1 / len(terms)

    def _scale_of(self, labelled: Kernel) -> Parameter | None:
        """A learned parameter that the kernel is proportional to."""
        learned = {parameter.positions.item(0): parameter for parameter in self.parameters}
        for path, kind, labels in parameters(labelled):
            above = (node_at(labelled, path[:depth]) for depth in range(len(path)))
            if (
                kind in (Kind.SCALE, Kind.COUPLING)
                and labels.item(0) in learned
                and not any(isinstance(node, _NOT_PROPORTIONAL) for node in above)
            ):
                return learned[int(labels.item(0))]
        return None


def _spread(sample: Sample, value: Array, by_column: bool) -> Array:
    """What "auto" would give, shaped as ``value``, which stands in where the data do not vary."""
    scales = np.atleast_1d(sample.length_scale())
    varying = scales[np.isfinite(scales)]
    if not by_column and varying.size:
        scales = np.hypot.reduce(varying) / np.sqrt(varying.size)
    elif not by_column:
        return value
    return np.where(np.isfinite(scales) & np.isfinite(value), scales, value)


def _orbits(kernel: Kernel, path: Path, sample: Sample) -> Indices | None:
    """For each length scale, the first that a ``Symmetrized`` above it needs to stay its equal.

    The core sums over the group only once while the base is invariant, and its gradient is right
    only along such bases.
    """
    group = None
    for name in path:
        if isinstance(kernel, Symmetrized):
            own = kernel._group(sample.load()[0].shape[1])
            group = own if kernel.base._is_invariant(own) else None
        elif group is not None and isinstance(kernel, Warped) and isinstance(kernel.map, Map):
            group = kernel.map._induced(group)
        kernel, sample = getattr(kernel, name), kernel._sample_for(name, sample)
    return None if group is None else group.min(axis=0)
