"""The HTML report: one page that holds its own style, script and data.

`kgalign review --serve` shows the same page, which then asks the server for its data.
"""

from typing import Any

from kgalign.runs.basis import Basis
from kgalign.runs.report.catalogue import catalogue_of, list_pairs
from kgalign.runs.report.evidence import IN_BRIEF, evidence_of
from kgalign.runs.report.page import static_page
from kgalign.runs.report.summary import summary_of
from kgalign.runs.result import Result


def render(result: Result, folder: str) -> str:
    """The page. Its commands call the run `folder`."""
    return static_page(parts_of(Basis(result), folder))


def parts_of(basis: Basis, folder: str) -> dict[str, Any]:
    """The page's data, in the parts that it reads when it first needs them."""
    listed = list_pairs(basis.result)
    (evidence,) = evidence_of(basis, [listed.links.pairs[listed.detailed]], IN_BRIEF)
    return {
        "summary": summary_of(basis, listed) | {"folder": folder},
        "catalogue": catalogue_of(basis.result, listed),
        "evidence": evidence | {"pairs": listed.detailed},
    }
