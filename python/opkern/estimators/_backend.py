"""Where a fit's products with the kernel are computed."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from opkern import _core
from opkern._validation import Array, as_choice
from opkern.estimators._solver import SolverOptions
from opkern.estimators._stream import LocalStream, Stream
from opkern.estimators._system import System
from opkern.kernels.base import Kernel

if TYPE_CHECKING:
    from opkern.estimators._dask.backend import DaskBackend

BackendName: TypeAlias = Literal["local", "dask"]

_NAMES: tuple[BackendName, ...] = get_args(BackendName)


class Backend:
    """This process's own threads. A subclass sends the work elsewhere."""

    def holds(self, X: object) -> bool:
        """Whether X lies outside this process, and should stay there."""
        return False

    def collect(self, *arguments: Any) -> tuple[Any, ...]:
        """The arguments, with those that lie outside this process brought into it."""
        return arguments

    def solve(
        self, system: System, noise: Array, options: SolverOptions, run: _core.Run
    ) -> _core.Solution:
        """The exact fit."""
        return system.solve(noise, options, run)

    def stream(self, kernel: Kernel, X: Any, y: Any, sample_weight: Any, directions: Any) -> Stream:
        """The arguments of ``fit``, for a fit on centres."""
        return self.spread(kernel, LocalStream(kernel, X, y, sample_weight, directions))

    def spread(self, kernel: Kernel, local: LocalStream) -> Stream:
        """Data of this process, moved to where they are multiplied."""
        return local


def read_backend(name: object) -> Backend:
    """Validate an estimator's parameter."""
    return remote_backend(name) or Backend()


def remote_backend(name: object) -> "DaskBackend | None":
    """None for "local". Dask is imported only here, as it is optional and slow to import."""
    if as_choice(name, "backend", _NAMES) == "local":
        return None
    if find_spec("distributed") is None:
        raise ImportError('backend="dask" needs Dask; run `pip install "opkern[dask]"`.')
    from opkern.estimators._dask.backend import DaskBackend

    return DaskBackend()
