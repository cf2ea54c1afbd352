"""`python -m kgalign`."""

from kgalign.cli import main

main()
