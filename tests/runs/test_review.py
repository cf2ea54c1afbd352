"""Which pairs a review holds."""

from dataclasses import replace

import numpy as np
import pytest
from command_line import named, read_rows, succeed

from kgalign import Run


@pytest.mark.parametrize(
    ("confidence", "rows", "message"),
    [
        ([0.9, 0.8, 0.7, 0.6, 0.1], [3, 2, 1], "the 3 least certain links to"),
        ([0.9, 0.6, 0.4, 0.3], [1, 0, 2], "2 least certain links and the 1 likeliest proposal "),
        ([0.4, 0.3], [0, 1], "Wrote the 2 likeliest proposals under the minimum confidence"),
        ([], [], "proposed no links"),
    ],
)
def test_proposals_fill_the_rows_that_links_leave(run, tmp_path, confidence, rows, message):
    proposals = run.result.proposals.take(np.arange(len(confidence)))
    proposals = replace(proposals, confidence=np.array(confidence, np.float32))
    Run(replace(run.result, proposals=proposals)).save(tmp_path / "run")
    review = tmp_path / "review.csv"
    assert message in succeed("review", tmp_path / "run", "--out", review, "--count", 3).out
    written = [(row["left"], row["right"]) for row in read_rows(review, ",")]
    assert written == named(run.result.task, proposals.pairs[rows])
