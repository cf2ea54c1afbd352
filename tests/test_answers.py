"""What a review's answers teach about the pairs that nobody was asked about."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from command_line import FEW_EPOCHS, FEW_ROUNDS
from hypothesis import given, settings
from hypothesis import strategies as st
from registers import links_of, person, rows, true_links, who
from scipy.special import expit

import kgalign
from kgalign.graph import among
from kgalign.io.links.review import read_review
from kgalign.io.log import Log
from kgalign.linker import schedule, training
from kgalign.linker.lesson import Lesson


def housemate(number):
    """Someone else with this person's family name, street, city and phone."""
    own, other = person(number), person(number + 5000)
    name = f"{other['name'].split()[0]} {own['name'].split()[1]}"
    return {"id": f"{number + 5000}/b/1"} | own | {"name": name, "born": other["born"]}


LEFT = rows(range(300), "a")
RIGHT = [*rows([*range(100), *range(300, 400)], "b"), *map(housemate, range(100, 220))]
TRUTH = true_links(LEFT, RIGHT)


@pytest.fixture(scope="module")
def first():
    with kgalign.quiet():
        return kgalign.align(kgalign.load(LEFT, RIGHT))


def answered(run, path, count, audit=False):
    run.write_review(path, count, audit=audit)
    asked = read_review(path, Log()).rows.to_pylist()
    return [
        {"left": left, "right": right, "decision": "yes" if who(left) == who(right) else "no"}
        for left, right, *_ in map(dict.values, asked)
    ]


def errors(run):
    return len(links_of(run) ^ TRUTH)


def test_answers_mend_more_errors_than_there_are_answers(first, tmp_path):
    answers = answered(first, tmp_path / "review.csv", 50, audit=True)
    updated = first.update(review=answers)
    afresh = kgalign.align(kgalign.load(LEFT, RIGHT, review=answers))
    assert errors(first) - max(errors(updated), errors(afresh)) > len(answers)


def test_links_are_asked_about_even_if_all_are_sure(first, tmp_path):
    assert min(first.links["confidence"].to_pylist()) > 0.99
    asked = {(row["left"], row["right"]) for row in answered(first, tmp_path / "review.csv", 20)}
    assert 5 <= len(asked & links_of(first)) <= 15


def test_a_few_answers_change_only_their_own_links(first, tmp_path):
    answers = answered(first, tmp_path / "review.csv", 9, audit=True)
    changed = {row["left"] for row in first.update(review=answers).changes.to_pylist()}
    assert changed and changed <= {answer["left"] for answer in answers}


@pytest.mark.parametrize("missed", [0, 10])
def test_a_list_of_mistakes_teaches_nothing_now_or_later(first, missed):
    wrong = sorted(links_of(first) - TRUTH)[:30]
    strangers = [(f"{250 + n}/a/1", f"{300 + n}/b/1") for n in range(missed)]
    answers = [{"left": left, "right": right, "decision": "no"} for left, right in wrong]
    answers += [{"left": left, "right": right, "decision": "yes"} for left, right in strangers]
    run = first.update(review=answers)
    assert links_of(run) == links_of(first) - {*wrong} | {*strangers}
    right = [{"left": left, "right": right, "decision": "yes"} for left, right in sorted(TRUTH)]
    assert links_of(run.update(review=right[:9])) == links_of(run)


def test_the_non_matches_in_a_file_of_links_are_no_answers(first):
    wrong = sorted(links_of(first) - TRUTH)[:30]
    links = [{"left": left, "right": right, "match": "no"} for left, right in wrong]
    right = [{"left": left, "right": right, "decision": "yes"} for left, right in sorted(TRUTH)]
    run = kgalign.align(kgalign.load(LEFT, RIGHT, links=links))
    assert len(run.result.task.rejected_links) == 30
    assert len(run.update(review=right[:9]).changes) == 0


def test_no_pair_is_asked_about_or_linked_twice_and_the_lesson_is_kept(first, tmp_path):
    accepted = [{"left": left, "right": right, "decision": "yes"} for left, right in sorted(TRUTH)]
    answers = accepted[:12] + answered(first, tmp_path / "first.csv", 12)
    first.update(review=answers, out=tmp_path / "run")
    run = kgalign.Run.open(tmp_path / "run")
    assert len(run.links) == len(links_of(run))
    asked = answered(run, tmp_path / "second.csv", 1000)
    assert len(asked) == 1000 and not any(answer in asked for answer in answers)
    assert not {row["left"] for row in asked} & {row["left"] for row in accepted[:12]}
    assert links_of(kgalign.apply(run, run.result.task)) == links_of(run)


@pytest.mark.parametrize("kind", ["clusters", "many-to-many"])
def test_answers_teach_where_there_are_duplicates_too(kind, tmp_path):
    right = RIGHT + rows(range(40), "c")
    if kind == "clusters":
        run = kgalign.resolve([LEFT + right])
    else:
        run = kgalign.align(kgalign.load(LEFT, right), cardinality=kind)
    answers = answered(run, tmp_path / "audit.csv", 40, audit=True)
    before, after = (
        sum(who(left) != who(right) for left, right in links_of(each))
        for each in (run, run.update(review=answers))
    )
    assert before - after > 1.5 * sum(answer["decision"] == "no" for answer in answers) > 0


@pytest.mark.parametrize(("seeds", "corrects"), [(60, True), (0, False)])
def test_an_answer_trains_the_model_or_corrects_the_scores_but_not_both(
    monkeypatch, seeds, corrects
):
    task = kgalign.synthetic_pair(150, seed_ratio=0, names=False, values=False)
    accepted, given = task.test_links[:12], task.test_links[: 12 + seeds]
    wrong = np.column_stack([task.test_links[-12:, 0], task.test_links[-13:-1, 1]])
    task = replace(
        task.blind(),
        seed_links=given,
        accepted_links=accepted,
        rejected_links=wrong,
        refused_links=wrong,
    )
    train, correct = Mock(wraps=training.train), Mock(wraps=schedule.corrected)
    monkeypatch.setattr(training, "train", train)
    monkeypatch.setattr(schedule, "corrected", correct)
    kgalign.align(task, settings=FEW_EPOCHS | FEW_ROUNDS)
    assert correct.called == corrects
    taught = {among(accepted, call.args[1]).sum() for call in train.call_args_list}
    assert taught == {0 if corrects else 12}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 4))
def test_a_lesson_finds_the_line_that_the_scores_missed_in_any_number_of_lots(seed, lots):
    rng = np.random.default_rng(seed)
    measured, log_odds = rng.normal(1, 2, (3, 4000)), rng.normal(size=4000)
    slopes, offset = rng.normal(0, 0.4, 3), rng.normal(0, 0.5)
    same = (rng.random(4000) < expit(log_odds + slopes @ measured + offset)).astype(float)
    lesson = Lesson.blank(measured.mean(axis=1), np.full(3, 2.0))
    for lot in np.array_split(np.arange(4000), lots):
        so_far = log_odds[lot] + lesson.line[0] @ measured[:, lot] + lesson.line[1]
        lesson = lesson.updated(measured[:, lot], so_far, same[lot])
    assert lesson.line[0] == pytest.approx(slopes, abs=0.1)
    assert lesson.line[1] == pytest.approx(offset, abs=0.2)
