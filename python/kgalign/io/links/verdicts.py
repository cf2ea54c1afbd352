"""What the further columns of a table of links say of each pair: a match, none, or can't tell."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kgalign.errors import InputError
from kgalign.io.inference import words
from kgalign.io.terms import NUMBER, among, contiguous, is_empty, matches


def _meaning(yes: str, no: str, unsure: str = "") -> dict[str, bool | None]:
    kinds = {True: yes, False: no, None: unsure}
    return {word: verdict for verdict, spellings in kinds.items() for word in spellings.split()}


_TELLING = _meaning(
    "match matched matches matching same duplicate dup dupe positive pos accept accepted approve "
    "approved confirmed correct link linked equal equivalent identical sameas truematch tp",
    "nonmatch nomatch notmatch notamatch nonmatching unmatch unmatched mismatch different distinct "
    "notsame notthesame nonduplicate notduplicate notaduplicate negative neg reject rejected "
    "incorrect wrong nonlink nolink notequal falsematch falsepositive fp",
    "unsure uncertain unknown undecided maybe possible possiblematch skip skipped nojudgement",
)
"""These are verdicts under any header."""
_ANSWERS = _TELLING | _meaning(
    "yes y true t ok good valid keep right ja wahr oui vrai si sí verdadero + ✓ ✔ ✅",
    "no n false f bad invalid drop nein falsch non faux falso - ✗ ✘ ❌",
    "? u na nan null none pending todo",
)
"""These answer whatever the header asks."""
VERDICTS = words.ranked(
    "decision verdict judgement judgment match ismatch matched label same issame duplicate "
    "isduplicate isdup correct iscorrect accepted approved confirmed valid link linked islink "
    "truth groundtruth gold goldlabel truelabel y answer status matchstatus result outcome "
    "prediction"
)
_TO_FILL_IN = words.vocabulary(
    "decision verdict judgement judgment match ismatch clericalmatchscore"
)
"""A file in which such a column is empty has yet to be judged."""
_SCORES = words.ranked(
    "clericalmatchscore revieweragreement matchprobability probability prob proba confidence "
    "conf confidencescore matchweight matchscore score similarity similarityscore sim measure "
    "weight"
)
"""Of several, the first counts: a person's before a program's, and a probability before a score."""
_JUDGING = words.vocabulary(
    "decision verdict judgement judgment match label review human manual override corrected final "
    "gold truth prediction annotation"
)
"""In a longer name, these make a column of yes and no a verdict."""
_NEGATIONS = words.vocabulary(
    "not non different distinct mismatch nonmatch reject rejected exclude excluded ignore wrong "
    "incorrect invalid false bad error delete remove skip"
)
"""Under these, a yes or any mark may mean that the pair is no match."""
_RATINGS = words.vocabulary(
    "score similarity sim probability prob confidence pct percent ratio rating distance match"
)
_HARMLESS = re.compile(
    r"(gamma|bf|tf|mw)_.*|match_key|(subject|object|left|right|source|target)_.*"
)
"""Splink's comparisons, and what describes one side."""
_COUNTERS = words.vocabulary("fold index round")
_CATEGORIES = words.REMARKS | _COUNTERS | words.vocabulary("type kind class category split set")
_LIKELY = 0.5
_UNLIKELY = 0.1
"""A rejected pair is never linked, so that takes a clearer score than just under a half."""
_FEW_WORDS = 3
"""A verdict in words of its own has a yes, a no, and perhaps one for doubt."""


def _word(cell: str) -> str:
    return words.squeezed(cell) or cell.strip("\ufe0f")


def is_header(name: str) -> bool:
    return words.squeezed(name) in (*VERDICTS, *_SCORES)


def is_header_only(name: str) -> bool:
    """Whether a word names a column of verdicts or scores, and is not itself one."""
    return is_header(name) and _word(name) not in _ANSWERS


def is_verdict_or_score(cell: str) -> bool:
    return not cell or _word(cell) in _ANSWERS or re.match(NUMBER, cell) is not None


@dataclass(frozen=True, eq=False)
class Further:
    """A column beside the two entities."""

    source: str
    name: str
    cells: pa.ChunkedArray
    lines: pa.ChunkedArray

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """NaN where a cell is none."""
        cells = contiguous(self.cells)
        plain = pc.replace_substring_regex(pc.replace_substring(cells, ",", "."), r"^\+| ?%$", "")
        numbers = pc.if_else(matches(cells, NUMBER), plain, "nan").cast(pa.float64()).to_numpy()
        return np.where(matches(cells, "%$"), numbers / 100, numbers)

    @cached_property
    def texts(self) -> dict[str, str]:
        """The distinct cells that are neither empty nor numbers, and the word that each is."""
        cells = pc.unique(self.cells.filter(np.isnan(self.numbers) & ~is_empty(self.cells)))
        return {cell: _word(cell) for cell in cells.to_pylist()}

    def error(self, rows: NDArray[np.bool_], cause: str) -> InputError:
        row = int(rows.argmax())
        cell = self.cells[row].as_py()
        return InputError(
            f"{self.source}:{self.lines[row]}: {cell[:80]!r} under {self.name!r} {cause}"
        )


def judge(columns: list[Further], asserted: bool) -> tuple[pa.Array | None, str | None]:
    """Whether each pair is the same, and the column that says so. None if none does.

    Rows are `asserted` where each states an equivalence, as in SSSOM.
    """
    filled = [column for column in columns if not is_empty(column.cells).all()]
    filled = [column for column in filled if not _is_about_something_else(column)]
    for column in filled:
        if not _NEGATIONS.isdisjoint(words.words(column.name)) and not _holds_free_text(column):
            raise _suspicion(column, ~is_empty(column.cells))
    unnamed = [column for column in filled if words.is_unnamed(column.name)]
    judged = [column for column in filled if _holds_verdicts(column)]
    if not judged and not asserted:
        judged = [column for column in unnamed[:1] if column.texts]
    if judged:
        first, *others = map(from_verdicts, judged)
        for column, other in zip(judged[1:], others, strict=True):
            if (differ := np.asarray(pc.not_equal(first, other).fill_null(False))).any():
                raise column.error(differ, f"contradicts {judged[0].name!r}. Delete one of them.")
            first = pc.coalesce(first, other)
        return first, judged[0].name

    named = {words.squeezed(column.name): column for column in columns}
    for name in _TO_FILL_IN & named.keys():
        if (column := named[name]) not in filled and len(column.cells):
            raise InputError(f"{column.source}: no row has a verdict under {column.name!r}.")
    scores = [named[name] for name in _SCORES if name in named]
    if asserted:  # An empty column leaves the other to speak, and a similarity is no verdict.
        scores = [column for column in scores if column in filled and "sim" not in column.name]
    scores = scores or [column for column in unnamed if not column.texts][:1]
    for column in filled:
        if words.squeezed(column.name) not in (*_SCORES, "label") and column not in scores:
            _check_harmless(column, has_score=asserted or bool(scores))
    return (from_scores(scores[0], asserted), scores[0].name) if scores else (None, None)


def from_verdicts(column: Further, asserted: bool = False) -> pa.Array:
    """A column of answers, in words or numbers. An empty cell is no answer."""
    if unknown := [cell for cell, word in column.texts.items() if word not in _ANSWERS]:
        raise column.error(
            among(column.cells, unknown),
            "is not a decision. Write yes or no, or leave the cell empty. If the column is no "
            "verdict on the pair, delete it.",
        )
    yes, no = _scored(column, asserted)
    yes |= among(
        column.cells, [cell for cell, word in column.texts.items() if _ANSWERS[word] is True]
    )
    no |= among(
        column.cells, [cell for cell, word in column.texts.items() if _ANSWERS[word] is False]
    )
    return pa.array(yes, mask=~yes & ~no)


def from_scores(column: Further, asserted: bool) -> pa.Array:
    """A column of scores. A pair that has none is undecided, if the file scores its pairs."""
    empty = is_empty(column.cells)
    is_optional = asserted or words.is_unnamed(column.name) or empty.all()
    return pc.if_else(empty & is_optional, True, from_verdicts(column, asserted))


def _scored(column: Further, asserted: bool) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which numbers say yes, and which say no."""
    numbers, name = column.numbers, words.squeezed(column.name)
    given = numbers[~np.isnan(numbers)]
    if name == "matchweight":  # Splink's: the odds, in bits.
        numbers = 1 / (1 + np.exp2(-numbers.clip(-100, 100)))
    elif 100 * _LIKELY < given.max(initial=0) <= 100:
        numbers = numbers / 100
    if (outside := np.abs(numbers) > 1 + 1e-6).any():  # A cosine may be rounded to just over 1.
        raise column.error(
            outside,
            "is no verdict, and no score from 0 to 1 or to 100. Keep only the rows that are "
            "links, and delete that column.",
        )
    if name == "revieweragreement" or (-1 in given and np.isin(given, (-1, 0, 1)).all()):
        return numbers > 0, numbers < 0
    if asserted:
        return numbers > 0, numbers <= 0
    return numbers >= _LIKELY, numbers <= _UNLIKELY


def _holds_verdicts(column: Further) -> bool:
    """Whether a column's name, its cells, or the two together make it a verdict."""
    name, used = words.squeezed(column.name), {*column.texts.values()}
    if name in VERDICTS:
        return name != "label" or not _holds_free_text(column)  # It is as often a name.
    if used and used <= _TELLING.keys():
        return True
    is_called_so = name not in _SCORES and not _JUDGING.isdisjoint(words.words(column.name))
    return is_called_so and used <= _ANSWERS.keys() and _is_ternary(column)


def _holds_free_text(column: Further) -> bool:
    answers = [cell for cell, word in column.texts.items() if word in _ANSWERS]
    is_varied = len(column.texts) > _FEW_WORDS or len(column.texts) == len(column.cells)
    return is_varied and 2 * int(among(column.cells, answers).sum()) < len(column.cells)


def _is_ternary(column: Further) -> bool:
    return bool(np.isin(column.numbers[~np.isnan(column.numbers)], (-1, 0, 1)).all())


def _is_about_something_else(column: Further) -> bool:
    """Whether it is a key, a saved frame's index, or a detail of one side or of the comparison."""
    if _HARMLESS.fullmatch(column.name.lower()) or words.is_key_word(column.name):
        return True
    numbers = column.numbers
    return column.name in ("column 1", "Unnamed: 0") and bool((numbers == np.floor(numbers)).all())


def _check_harmless(column: Further, has_score: bool) -> None:
    """Refuse a column that might be a verdict, in a file that has no other."""
    own, texts, filled = words.words(column.name), column.texts, ~is_empty(column.cells)
    numbers = np.unique(column.numbers[~np.isnan(column.numbers)])
    # Among free text, only a word that is a verdict anywhere stands out.
    known = _ANSWERS if len(texts) <= _FEW_WORDS else _TELLING
    denials = [cell for cell, word in texts.items() if known.get(word) is False and word != "-"]
    suspect = among(column.cells, denials)
    if not texts and _is_ternary(column) and _COUNTERS.isdisjoint(own):
        suspect = (column.numbers < 1) | (filled & ~filled.all())
    elif not has_score and (_CATEGORIES.isdisjoint(own) or not _JUDGING.isdisjoint(own)):
        kinds = len(texts) + len(numbers) + (not filled.all())
        if texts:
            most = len(filled) if not _JUDGING.isdisjoint(own) else len(filled) - 1
            suspect |= filled & (1 < kinds <= min(_FEW_WORDS, most))
        else:
            is_like_scores = (np.abs(numbers) <= 1).all() or not _RATINGS.isdisjoint(own)
            suspect |= filled & (is_like_scores or 1 < kinds <= min(_FEW_WORDS, len(filled) - 1))
    if suspect.any():
        raise _suspicion(column, suspect)


def _suspicion(column: Further, rows: NDArray[np.bool_]) -> InputError:
    return column.error(
        rows,
        "might be a verdict on the pair, but the column's name doesn't say that it means a match. "
        "If it is one, call it match and write yes or no, or call it score. If not, delete it.",
    )
