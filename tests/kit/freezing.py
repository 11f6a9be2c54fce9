import signal
from contextlib import contextmanager

from serpherd_cli.stack.orphans import signal_group


@contextmanager
def frozen(*pids):
    """Holds these children of a stack still, with their sockets and locks."""
    try:
        for pid in pids:
            signal_group(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            signal_group(pid, signal.SIGCONT)
