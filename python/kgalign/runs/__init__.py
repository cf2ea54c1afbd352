"""A finished alignment: its folder, and what can be asked of it afterwards."""

from kgalign.runs.folder import check_destination
from kgalign.runs.run import Run

__all__ = ["Run", "check_destination"]
