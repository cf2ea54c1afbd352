"""One holder of a file at a time, also where the file system has no `flock`."""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

# From Lustre mounted `noflock`, NFS with no lock daemon, and some FUSE and SMB mounts.
_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_MOST_WAIT = 60.0  # seconds for a marker, which a crash on another machine leaves there for good


@contextmanager
def exclusive(file: IO[Any], *, wait: bool) -> Iterator[None]:
    """Hold an open file, which the caller then closes. Raises BlockingIOError if another does.

    The system drops an `flock` when its process dies. Without that, a marker beside the file names
    the holder, whom only a process on the same machine can find to be dead. The error's `filename`
    is then that marker.
    """
    with ExitStack() as held:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
            from filelock import SoftFileLock, Timeout

            path = Path(file.name)
            marker = path.with_name(f".{path.name.lstrip('.')}.held")
            try:
                # Even with no wait, finding a dead holder's marker takes a second try.
                held.enter_context(SoftFileLock(marker, _MOST_WAIT if wait else 0.2))
            except Timeout:
                cause = "another process holds this lock. If that has ended, delete this file."
                raise BlockingIOError(errno.EAGAIN, cause, str(marker)) from None
        yield
