"""Proposing schemas. Every guess about a table is made here, and none by the readers."""
