import unicodedata
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from kgalign.runtime import progress


@settings(derandomize=True, max_examples=50)
@given(st.text(st.characters(max_codepoint=0x2100)))
def test_printable_text_has_no_controls(text):
    assert not any(unicodedata.category(char) == "Cc" for char in progress.printable(text))


def test_messages_are_not_markup(capsys):
    progress.say("[bold]a[/x] :smile: \x1b[2J 東京")
    assert capsys.readouterr() == ("", "[bold]a[/x] :smile: \\x1b[2J 東京\n")


def test_quiet_keeps_only_warnings(capsys):
    with progress.quiet():
        progress.say("reading")
        progress.warn("too few seeds")
    progress.say("done")
    assert capsys.readouterr().err == "warning: too few seeds\ndone\n"


def test_bars_nest_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(progress.console, "_force_terminal", True)
    seen = [b for a in progress.track([1, 2], "[outer]") for b in progress.track(range(a), "inner")]
    assert seen == [0, 0, 1]
    assert capsys.readouterr().out == ""


def test_a_log_gets_the_total_and_the_time_left(capsys, monkeypatch):
    clock = SimpleNamespace(monotonic=iter([0, 30, 0, 20]).__next__)
    monkeypatch.setattr(progress, "time", clock)
    with progress.bar("Training", 24) as bar:
        bar.skip(10)
        bar.advance(2)
    with progress.bar("Rounds", 16, at_most=True) as bar:
        bar.note("7 links")
        bar.advance()
    assert capsys.readouterr().err.splitlines() == [
        "Training: 12 of 24, about 0:03:00 left",
        "Rounds: 1 of at most 16, up to 0:05:00 left, 7 links",
    ]
