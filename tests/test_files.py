import errno
import os
import stat

import pytest

from collab_utils._files import new_folder, write_atomic


def no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_rewritten_file_keeps_its_permissions(tmp_path, mode):
    write_atomic(path := tmp_path / "a.csv", "old")
    path.chmod(mode)
    write_atomic(path, "new")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_bytes()) == (mode, b"new")


def test_a_full_disk_names_the_path_and_loses_nothing(tmp_path, monkeypatch):
    write_atomic(path := tmp_path / "a.csv", "old")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match=r"No space.*a\.csv"):
        write_atomic(path, "new", durable=True)
    with pytest.raises(OSError, match=r"No space.*pilot"), new_folder(tmp_path / "pilot"):
        no_space()
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
