"""Random Fourier features for stationary matrix kernels.

Such a kernel is ``E[a aᵀ cos(ω·(x − t))]`` for a random frequency ω and amplitude a in Rᵀ
(Bochner's theorem), so ``√2·a·cos(ω·x + b)`` with a uniform phase b is an unbiased feature.
"""

import math
from collections.abc import Callable

import numpy as np

from opkern import _core
from opkern._runtime import memory_limit, running
from opkern._validation import Array, as_integer, dense
from opkern.kernels._jet import Jet
from opkern.kernels._twin import Twin
from opkern.kernels.algebra import Scaled, Sum
from opkern.kernels.base import Kernel
from opkern.kernels.features import FeatureKernel
from opkern.kernels.fields import CurlFree, DivergenceFree
from opkern.kernels.radial import Radial
from opkern.kernels.separable import Separable


class RandomFeatures(FeatureKernel):
    """An unbiased estimate of ``kernel`` of finite rank, whose error falls as ``1/√n_features``.

    Parameters
    ----------
    kernel : Kernel
        A radial, ``Separable``, ``CurlFree`` or ``DivergenceFree`` kernel, or sums and multiples
        of them. The features of a field are themselves free of curl or divergence.
    n_features : int
        The number of features, W.
    random_state : int, default=0
        The seed. It is a number so that every call sees the same features.
    """

    _part_names = ("kernel",)

    def __init__(self, kernel: Kernel, n_features: int, random_state: int = 0) -> None:
        self.kernel = kernel
        self.n_features = n_features
        self.random_state = random_state

    def _feature_map(self, example: Jet) -> Callable[[Jet], Jet]:
        count = as_integer(self.n_features, "n_features")
        rng = np.random.default_rng(as_integer(self.random_state, "random_state", low=0))
        n_outputs = self._part("kernel")._build(example).core.n_outputs  # checks its parameters
        # Frequencies and features, and the two working copies of each that are alive at once.
        needed = 24 * count * (example.width + example.size * n_outputs)
        if needed > (available := memory_limit(math.inf)):
            raise MemoryError(
                f"n_features={count} needs {needed / 1e9:.3g} GB on {example.size} point(s), and "
                f"{available / 1e9:.3g} GB are free; use fewer features."
            )
        # Each wave gives two features a quarter turn apart, whose sum depends on x − t alone.
        n_waves = (count + 1) // 2
        frequencies, amplitudes = _draw(self.kernel, rng, n_waves, example.width, tilted=False)
        amplitudes = np.sqrt(2 / count) * amplitudes.repeat(2, axis=0)[:count].T.copy()
        phases = rng.uniform(0, 2 * np.pi, n_waves)

        def feature_map(jet: Jet) -> Jet:
            with running(work=jet.size * frequencies.size) as run:
                angles = dense(jet.values @ frequencies.T)
                angles += phases
                values = _core.waves(angles, amplitudes, run)
                if jet.tangent is None:
                    return Jet(values)
                # A cosine's derivative is the cosine a quarter turn later.
                slopes = _core.waves(angles + np.pi / 2, amplitudes, run)
                rates = (jet.tangent @ frequencies.T).repeat(2, axis=1)[:, :count]
                return Jet(values, slopes * rates.repeat(n_outputs, axis=0))

        return feature_map

    def _build(self, example: Jet) -> Twin:
        twin = super()._build(example)
        return twin._replace(is_vector_field=self.kernel._build(example).is_vector_field)


def _draw(
    kernel: Kernel, rng: np.random.Generator, count: int, d: int, *, tilted: bool
) -> tuple[Array, Array]:
    """Frequencies (count, d) and amplitudes (count, T).

    Derivative kernels multiply the amplitude by ω, which has heavy tails for a Matérn kernel.
    ``tilted`` draws large ω more often and weights them less, which keeps the variance finite.
    """
    if isinstance(kernel, Radial):
        precisions, mass = kernel._draw_precisions(rng, count, tilted=tilted)
        roots = np.sqrt(precisions)[:, None]
        frequencies = roots * rng.standard_normal((count, d)) / kernel._scales(d)
        return frequencies, np.sqrt(mass) / roots if tilted else np.ones((count, 1))
    if isinstance(kernel, Sum):
        return _draw_sum(kernel._summands(), rng, count, d, tilted=tilted)
    if not isinstance(kernel, Scaled | Separable | CurlFree | DivergenceFree):
        raise ValueError(
            f"RandomFeatures cannot estimate {kernel!r}; pass a radial, Separable, CurlFree or "
            "DivergenceFree kernel, or sums and multiples of them."
        )
    is_field = isinstance(kernel, CurlFree | DivergenceFree)
    frequencies, amplitudes = _draw(kernel.base, rng, count, d, tilted=tilted or is_field)
    if isinstance(kernel, Scaled):
        return frequencies, amplitudes * np.sqrt(kernel.factor)
    if isinstance(kernel, Separable):
        root = _square_root(kernel._coupling())
        return frequencies, amplitudes * (_signs(rng, count, len(root)) @ root.T)
    if isinstance(kernel, CurlFree):
        return frequencies, amplitudes * frequencies
    # Random signs, projected across ω and scaled by ‖ω‖, have the covariance ‖ω‖² I − ω ωᵀ.
    signs = _signs(rng, count, d)
    norms = np.linalg.norm(frequencies, axis=1, keepdims=True)
    along = (signs * frequencies).sum(axis=1, keepdims=True) / np.where(norms > 0, norms, 1)
    return frequencies, amplitudes * (norms * signs - along * frequencies)


def _draw_sum(
    terms: list[Kernel], rng: np.random.Generator, count: int, d: int, *, tilted: bool
) -> tuple[Array, Array]:
    """The terms take turns, from a random start, so each wave is equally likely to be any's."""
    owners = (rng.integers(len(terms)) + np.arange(count)) % len(terms)
    shares = np.bincount(owners, minlength=len(terms))
    draws = [_draw(t, rng, n, d, tilted=tilted) for t, n in zip(terms, shares, strict=True)]
    n_outputs = max(amplitudes.shape[1] for _, amplitudes in draws)
    frequencies, amplitudes = np.empty((count, d)), np.empty((count, n_outputs))
    for index, (own_frequencies, own) in enumerate(draws):
        if own.shape[1] < n_outputs:
            own = own * _signs(rng, len(own), n_outputs)
        frequencies[owners == index], amplitudes[owners == index] = own_frequencies, own
    return frequencies, amplitudes * np.sqrt(len(terms))


def _signs(rng: np.random.Generator, count: int, size: int) -> Array:
    """Rows whose covariance is the identity."""
    return rng.choice([-1.0, 1.0], (count, size))


def _square_root(B: Array) -> Array:
    """L with ``L Lᵀ = B``, found at a unit diagonal so that the outputs' units do not matter."""
    deviations = np.sqrt(B.diagonal())
    divisors = np.where(deviations > 0, deviations, 1)
    values, vectors = np.linalg.eigh(B / np.outer(divisors, divisors))
    root: Array = deviations[:, None] * (vectors * np.sqrt(values.clip(min=0))) @ vectors.T
    return root
