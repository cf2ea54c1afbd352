"""An alignment's folder, and what can be asked of a finished one."""

from kgalign.runs.run import Run

__all__ = ["Run"]
