"""Training on several machines. JAX connects the processes; this only starts that and explains failures."""

import atexit
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from glassnet.errors import GlassnetError, require_extra, require_whole

FAREWELL_SECONDS = 30


class ClusterError(GlassnetError):
    """Another process is gone. This one cannot go on, and cannot take leave of the others either."""


def join_cluster(
    coordinator: str | None = None, processes: int | None = None, process: int | None = None
) -> None:
    """Connect to the other processes of a run, before any other use of JAX.

    `coordinator` is "host:port" of process 0. Under Slurm or Open MPI, leave all three out.
    """
    require_extra("jax", "jax")
    import jax

    if coordinator:
        require_whole("The number of processes", processes)
        require_whole("This process's number", process, 0, (processes or 1) - 1)
    jax.config.update("jax_enable_recoverability", True)  # or JAX aborts before we can say why
    try:
        jax.distributed.initialize(
            coordinator, processes, process, coordinator_bind_address=coordinator
        )
        jax.devices()
    except (ValueError, RuntimeError) as error:
        raise GlassnetError(
            f"Could not join the cluster: {error} By hand, give the coordinator, the number of processes and this one's number."
        ) from None
    if is_leader():
        atexit.register(_leave_last)


def _leave_last() -> None:
    """The leader holds the service that the others sign off with, and without it they would abort."""
    import jax
    from jax.experimental.multihost_utils import live_devices

    devices = jax.devices()

    def wait() -> None:
        with suppress(Exception), live_devices(devices):  # entered once the others have gone
            pass

    waiting = threading.Thread(target=wait, daemon=True)
    waiting.start()
    waiting.join(FAREWELL_SECONDS)


def is_leader() -> bool:
    """True for the one process that writes files."""
    jax = sys.modules.get("jax")
    return not jax or not jax.distributed.is_initialized() or jax.process_index() == 0


@contextmanager
def guarded() -> Iterator[None]:
    import jax

    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1:
            raise
        raise ClusterError(
            "Lost contact with another process of this run, so this one stops too. The last checkpoint "
            f"is whole: start all the processes again and resume. JAX said: {str(error).splitlines()[0][:200]}"
        ) from None
