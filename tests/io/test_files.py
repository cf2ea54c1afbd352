import gzip

import pytest

from kgalign.errors import InputError
from kgalign.io.files import write_atomically, write_text


def test_a_failed_write_keeps_the_old_file(write, tmp_path):
    path = write("a", "old")
    with pytest.raises(InputError, match="a: cannot be written: No space"):  # noqa: SIM117
        with write_atomically(path) as stream:
            stream.write(b"new")
            raise OSError(28, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_private_file_stays_private(write):
    path = write("a", "old")
    path.chmod(0o600)
    write_text(path, ["new"])
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_the_name_chooses_the_compression(tmp_path):
    write_text(tmp_path / "new/a.nt.gz", ["é", "\n"])
    assert gzip.decompress((tmp_path / "new/a.nt.gz").read_bytes()).decode() == "é\n"


def test_a_folder_is_not_written_over(tmp_path):
    with pytest.raises(InputError, match="Is a directory"):
        write_text(tmp_path, ["text"])
