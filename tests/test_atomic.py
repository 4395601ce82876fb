import errno
import os
import stat
import sys
import threading

import pytest

from betahat import atomic
from betahat.errors import BetahatError

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


def test_the_target_changes_only_at_the_end(tmp_path):
    target = tmp_path / "model.json"
    target.write_text("old")
    with atomic.replacing(target) as temporary:
        temporary.write_text("new")
        assert (temporary.parent, temporary.suffix) == (tmp_path, ".json")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (ValueError(), ValueError),
        (OSError(errno.ENOSPC, "No space left on device"), BetahatError),
    ],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, raised, seen):
    target = tmp_path / "model.json"
    target.write_text("old")
    with pytest.raises(seen) as caught, atomic.replacing(target) as temporary:
        temporary.write_text("half")
        raise raised
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]
    if seen is BetahatError:
        assert "model.json'. No space left" in str(caught.value)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent/out.txt", "'absent.*out.txt'. There is no folder 'absent'"),
        (".", "It is a folder"),
        ("x" * 300, "Cannot write"),
        ("", "name of a file"),
        ("a\0b", "name of a file"),
        (None, "name of a file"),
        (3, "name of a file"),
    ],
)
def test_a_bad_path_is_named(tmp_path, monkeypatch, path, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BetahatError, match=message):
        atomic.write_text(path, "text")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["x" * 250 + ".txt", "𝛽" * 60 + ".txt"], ids=["ascii", "four bytes each"])
def test_the_longest_names_can_be_written(tmp_path, name):
    atomic.write_text(tmp_path / name, "β")
    assert (tmp_path / name).read_bytes() == b"\xce\xb2"


@posix_only
def test_permissions_are_those_of_an_ordinary_write(tmp_path):
    ordinary, target = tmp_path / "ordinary", tmp_path / "target"
    ordinary.write_text("")
    atomic.write_text(target, "new")
    assert target.stat().st_mode == ordinary.stat().st_mode
    target.chmod(0o640)
    atomic.write_text(target, "again")
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


@posix_only
def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    atomic.write_text(tmp_path / "link", "text")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "text"


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    atomic.write_text(pipe, "text")
    reader.join(10)
    assert received == ["text"]
    assert pipe.is_fifo()
