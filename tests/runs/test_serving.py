"""`kgalign review --serve`, as a process of its own, in Chromium."""

import json
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import psutil
import pytest
from command_line import HOSTILE, named, read_rows, refusal, succeed, write_rows

import kgalign
from kgalign.graph import no_links
from kgalign.review.audit import in_random_order
from kgalign.review.questions import choose_questions
from kgalign.serving.session import ConflictError
from kgalign.serving.teaching import Teaching

STORED = Path(__file__).parent / "stored"


@dataclass
class Served:
    process: subprocess.Popen
    address: str

    def request(self, path, method="GET", headers=(), **query):
        """The status, the headers and the body. The token is sent unless another is given."""
        parts = urlsplit(self.address)
        query = {"token": parts.query.removeprefix("token=")} | query
        with closing(HTTPConnection(parts.netloc)) as connection:
            connection.request(method, f"{path}?{urlencode(query)}", headers=dict(headers))
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def serve(*options):
            command = [sys.executable, "-m", "kgalign", "review", "run", "--serve", *options]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            return Served(process, process.stdout.readline().removeprefix("Open ").strip())

        yield serve


def unfitted(run):
    """Without its linker, so that the questions hold still and no process loads torch."""
    return kgalign.Run(replace(run.result, linker={}, record=run.record | {"linker": False}))


@pytest.fixture
def served(serve, run):
    unfitted(run).save("run")
    return serve()


def visit(page, served):
    page.browser.get(served.address)
    return settle(page)


def settle(page):
    """The pair on view, once the server has replied."""
    page.until(lambda: page.texts("#review[aria-busy=false]"))
    return tuple(page.texts("#pair .name > bdi:only-child, #pair .name .identifier"))


def press(page, key):
    page.press(key)
    return settle(page)


def answers(path="run-review.csv"):
    return {(row["left"], row["right"]): row["decision"] for row in read_rows(path, ",")}


def best_questions(run, count):
    return named(run.result.task, choose_questions(run.result, 200, no_links()).pairs[:count])


def test_one_key_answers_and_one_takes_it_back(page, served, run):
    first = visit(page, served)
    assert [first] == best_questions(run, 1)
    second, third, fourth = (press(page, key) for key in "nUy")
    assert answers() == {first: "no", second: "unsure", third: "yes"}
    assert page.figures("#progress")[0] == ("Answers", "3", "1 yes, 1 no, 1 unsure")
    assert fourth not in answers()

    page.browser.refresh()
    settle(page)
    assert (press(page, "z"), press(page, "z")) == (third, second)
    assert answers() == {first: "no", second: "", third: ""}
    assert press(page, "n") == third

    press(page, "z"), press(page, "z")
    assert set(answers().values()) == {""} and not page.find("#undo").is_enabled()
    served.process.send_signal(signal.SIGINT)
    assert "has no yes or no yet" in served.process.stdout.read()
    assert served.process.wait() == 0


def test_a_question_shows_its_evidence_and_a_runner_up_can_be_accepted(page, served, run):
    left, right = visit(page, served)
    candidates = {c.partner.identifier: c for c in run.explain(left, count=20)[0].candidates}
    rival = press(page, "1")
    assert rival == (left, next(other for other in candidates if other != right))
    for key, partner in (("0", right), ("1", rival[1])):
        press(page, key)
        candidate = candidates[partner]
        same = len(candidate.same_values) + len(candidate.shared_neighbours)
        assert len(page.texts("#question .same")) == same
        for values in candidate.different_values:
            assert all(value.text in "".join(page.texts(".different")) for value in values)
    assert press(page, "y")[0] != left
    assert answers() == {rival: "yes"}


def test_a_second_tab_overwrites_no_answer(page, served, browser):
    pair, first_tab = visit(page, served), browser.current_window_handle
    browser.switch_to.new_window("tab")
    assert visit(page, served) == pair
    following = press(page, "y")
    browser.close()
    browser.switch_to.window(first_tab)
    assert press(page, "n") == following
    assert "was answered yes in another tab" in page.text("#alert")
    assert answers() == {pair: "yes"}


def test_a_second_server_overwrites_no_answer(run, tmp_path):
    one, other = (Teaching(unfitted(run), tmp_path, tmp_path / "a.csv", None) for _ in range(2))
    with closing(one), closing(other):
        ends = [one.question()["pairs"][0][side]["number"] for side in ("left", "right")]
        other.answer(ends, "no", "")
        with pytest.raises(ConflictError, match="was answered no"):
            one.answer(ends, "yes", "")
        assert one.question()["pairs"] == other.question()["pairs"]
    assert answers(tmp_path / "a.csv") == {best_questions(run, 1)[0]: "no"}


def test_answers_refit_the_linker_and_outlive_a_killed_server(page, serve, run, task):
    run.save("run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    served, true = serve(), set(named(task, task.test_links))
    pair, given = visit(page, served), {}
    at_first = page.texts("#progress b")[1:]
    for _ in range(12):
        given[pair] = "yes" if pair in true else "no"
        pair = press(page, given[pair][0])
    page.until(lambda: "follow all your answers" in page.text("#fit"))
    latest, command = page.texts("#progress b")[1:], page.text("#update code")
    page.find("#report-tab").click()
    page.until(lambda: page.texts("#report[aria-busy=false]"))
    tiles = {label: value for label, value, _ in page.figures("#tiles")}
    assert tiles["Accepted in review"] == str([*given.values()].count("yes"))
    assert page.text("#export code").startswith(f"{command}\nkgalign export run-reviewed ")
    page.browser.back()

    helpers = psutil.Process(served.process.pid).children()
    served.process.kill()
    page.until(lambda: not any(map(is_running, helpers)))
    assert helpers and press(page, "y") == pair
    assert page.text("#alert").startswith("Not saved. The server does not answer.")
    assert answers() == given
    assert {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()} == before

    succeed(*shlex.split(command)[1:])
    newer = kgalign.Run.open("run-reviewed")
    rates = (f"{newer.record['estimate'][rate]:.1%}" for rate in ("precision", "recall"))
    assert at_first != latest == [str(len(newer.links)), *rates]

    assert visit(page, serve()) not in given
    assert page.texts("#progress b")[0] == "12"


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_report_leads_to_a_review_of_any_pair_on_a_phone(page, phone, served, run):
    visit(page, served)
    assert page.overflowing() == []
    assert page.run("return document.querySelector('#yes').getBoundingClientRect().bottom") <= 844
    page.find("#report-tab").click()
    page.until(lambda: page.texts("#links .link"))
    page.type("#search", "nyuz")  # none of which is an answer here
    page.type("#search", "")
    page.find("#links .link").click()
    page.until(lambda: page.texts("#links .review"))
    page.find("#links .review").click()
    link = named(run.result.task, run.result.found())[0]
    assert settle(page) == link
    page.point("#no", 20, 20, tap=True)
    assert page.until(answers) == {link: "no"}


def test_an_audit_asks_the_random_sample_and_shows_its_interval(page, serve, run):
    run.save("run")
    served = serve("--audit", "--count", "4")
    asked = [visit(page, served)]
    assert "confidence" not in page.text("#question") and "score" not in page.text("#question")
    last = in_random_order(run.result).pairs[-1] + [0, run.result.task.sizes[0]]
    outside = served.request("/answer", "POST", left=last[0], right=last[1], decision="no", was="")
    assert outside[0] == 400
    asked += [press(page, key) for key in "ynuy"]
    assert asked == [*named(run.result.task, in_random_order(run.result).pairs[:4]), ()]
    audit = run.audit("run-audit.csv")
    assert (audit.right, audit.wrong, audit.unsure) == (2, 1, 1)
    assert page.texts("#progress b") == ["4 of 4", "66.7%", f"{audit.low:.1%} to {audit.high:.1%}"]
    assert page.texts("#question h2") == ["The audit is complete"]


def test_awkward_text_stays_text(page, serve, hostile_run):
    unfitted(hostile_run).save("run")
    rows = [("left", "right", "decision"), *((text, text, "") for text in HOSTILE[:3])]
    write_rows("own.csv", rows, ",")
    asked = [visit(page, serve("--out", "own.csv")), press(page, "y"), press(page, "y")]
    assert asked == [(text, text) for text in HOSTILE[:3]]
    assert page.browser.title == "kgalign review"
    assert len(page.texts("script, img")) == 1


def test_only_its_own_page_with_the_token_is_served(served):
    own = urlsplit(served.address)
    listening = psutil.Process(served.process.pid).net_connections()
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    status, headers, body = served.request("/")
    assert status == 200 and "default-src 'none'" in body and "unsafe" not in body
    assert headers["Content-Security-Policy"] == "frame-ancestors 'none'"

    pair = json.loads(served.request("/question")[2])["card"]["pairs"][0]
    yes = {side: pair[side]["number"] for side in ("left", "right")} | {
        "decision": "yes",
        "was": "",
    }
    for path in ("/", "/status", "/question", "/report"):
        assert [served.request(path, token=token)[0] for token in ("", "é")] == [403, 403]
    for expected, method, headers, query in (
        (403, "POST", {}, {"token": "wrong"}),
        (403, "POST", {"Origin": "http://other.invalid"}, {}),
        (403, "POST", {"Origin": f"http://127.0.0.1:{own.port + 1}"}, {}),
        (403, "POST", {"Origin": "null"}, {}),
        (400, "POST", {"Host": f"other.invalid:{own.port}"}, {}),
        (405, "GET", {}, {}),
        (400, "POST", {}, {"decision": "perhaps"}),
        (400, "POST", {}, {"left": "-1"}),
        (400, "POST", {}, {"right": "one"}),
    ):
        assert served.request("/answer", method, headers, **yes | query)[0] == expected
    assert answers() == {}
    assert served.request("/answer", "POST", {"Origin": f"http://{own.netloc}"}, **yes)[0] == 200
    assert [*answers().values()] == ["yes"]


def test_a_pool_takes_no_answers_that_contradict_each_other(tmp_path):
    run = unfitted(kgalign.Run.open(STORED / "2-resolve"))
    with closing(Teaching(run, tmp_path, tmp_path / "a.csv", None)) as session:
        session.answer((0, 1), "yes", "")
        session.answer((2, 1), "yes", "")
        with pytest.raises(kgalign.InputError, match="joined by a chain"):
            session.answer((0, 2), "no", "")
        with pytest.raises(ConflictError):
            session.answer((1, 2), "no", "")
    newer = kgalign.Run.open(STORED / "2-resolve").update(review=tmp_path / "a.csv")
    assert len(newer.result.task.once(newer.result.task.accepted_links)) == 2


@pytest.mark.parametrize("name", ["1-csls", "1-evidence", "2-resolve", "no links"])
def test_any_run_has_questions_up_to_the_count(page, serve, run, name):
    if name == "no links":
        result = replace(run.result, proposals=run.result.proposals.take(np.arange(0)))
        unfitted(kgalign.Run(result)).save("run")
    else:
        shutil.copytree(STORED / name, "run")
    asked = [visit(page, serve("--count", "2")), press(page, "y"), press(page, "n")]
    assert len(set(asked)) == 3 and asked[2] == ()
    assert [*answers().values()] == ["yes", "no"]


def test_what_cannot_be_served_is_refused(run, tmp_path):
    run.save(folder := tmp_path / "run")
    assert "--serve to answer in the browser, or --out" in refusal("review", folder)
    assert "--port goes with --serve" in refusal("review", folder, "--port", 1)
    assert "at least 1" in refusal("review", folder, "--serve", "--count", 0)
    assert "Can't listen on port 70000" in refusal("review", folder, "--serve", "--port", 70000)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "already in use" in refusal("review", folder, "--serve", "--port", port)
    rows = [("left", "right", "decision"), (*named(run.result.task, run.result.found())[0], "no")]
    other = write_rows(tmp_path / "other.csv", rows, ",")
    assert "random sample" in refusal("review", folder, "--serve", "--audit", "--out", other)


def test_a_refit_that_fails_is_reported_and_the_questions_go_on(run, tmp_path):
    """The worker finds no run in the folder."""
    with closing(Teaching(run, tmp_path, tmp_path / "a.csv", None)) as session:
        first = session.question()["pairs"][0]
        session.answer((first["left"]["number"], first["right"]["number"]), "no", "")
        while (status := session.status())["refitting"]:
            time.sleep(0.05)
        assert "is not a run" in status["problem"] and status["latest"]["links"] == len(run.links)
        assert session.question()["pairs"][0] != first
