"""The folder that a job keeps its checkpoints in, and writes its run to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from kgalign.runs import jobs
from kgalign.runs.folder import CHECKPOINT, claimed, drop_checkpoint, is_unfinished
from kgalign.runs.run import Run, write_run
from kgalign.runtime import checkpoints, distributed, progress
from kgalign.runtime.checkpoints import files, signals, together


class Writer(ExitStack):
    """Holds the folder's lock for the length of its block. Every process makes the same calls."""

    def __init__(self, folder: Path, *, resume: bool, overwrite: bool) -> None:
        super().__init__()
        self.folder = folder
        self._resume = resume
        self._overwrite = overwrite
        self._unfinished = False

    def claim(self) -> None:
        """Refuse a folder that holds anything that would be lost. Comes before any work."""
        claim = claimed(self.folder, overwrite=self._overwrite, resume=self._resume)
        self.enter_context(signals.raised())
        together.first(lambda: self.enter_context(claim))

    def has_finished(self, job: jobs.JobDescription) -> bool:
        """Whether there is nothing left to resume. Refuses to resume another job."""
        if not self._resume:
            return False
        found = together.first(lambda: jobs.progress_of(self.folder, job, self._overwrite))
        self._unfinished = found == "unfinished"
        return found == "finished"

    @contextmanager
    def working(self, job: jobs.JobDescription, journal: list[Any]) -> Iterator[bool]:
        """Keep the block's checkpoints, and say whether it goes on from earlier ones."""
        folder, is_first = self.folder / CHECKPOINT, distributed.rank() == 0
        if not self._unfinished:
            together.first(lambda: jobs.begin(self.folder, job))
        try:
            with checkpoints.kept_in(folder, journal=journal), signals.deferred(is_first):
                resumed = together.first(lambda: bool(files.listed(folder)))
                if self._resume:
                    start = "its last checkpoint" if resumed else "the start: it has no checkpoint"
                    progress.say(f"Resuming {self.folder} from {start}")
                yield resumed
        except Exception as error:
            if is_first and files.listed(folder):
                error.add_note(f"The last good checkpoint is kept in {folder}.")
            elif is_first:
                drop_checkpoint(self.folder)
            raise
        except BaseException:
            if is_unfinished(self.folder):
                progress.warn("stopped. To go on, run the same command with --resume.")
            elif is_first:
                progress.say(f"The run had just finished, and is in {self.folder}")
            raise

    def write(self, run: Run) -> None:
        """Replace the checkpoints, and any earlier run, by the finished run."""
        together.first(lambda: write_run(run, self.folder))
