import pytest

from kgalign.runtime import atomic


def test_a_file_changes_only_when_its_draft_is_finished(tmp_path):
    path, link = tmp_path / "a.txt", tmp_path / "link.txt"
    path.write_text("old")
    link.symlink_to(path)
    with pytest.raises(KeyboardInterrupt), atomic.replacing(link) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    with atomic.replacing(link) as draft:
        draft.write_text("new")
        assert (draft.name, path.read_text()) == ("link.txt", "old")
    assert path.read_text() == "new" and link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [path, link]


def test_a_folder_is_on_the_disk_before_it_is_moved(tmp_path, monkeypatch):
    flushed, target = [], tmp_path / "done"
    monkeypatch.setattr(atomic, "flush", lambda path: flushed.append((path, target.exists())))
    with atomic.scratch(tmp_path / "draft") as draft:
        (draft / "a").touch()
        atomic.publish(draft, target)
    assert flushed == [(draft / "a", False), (draft, False), (tmp_path, True)]
