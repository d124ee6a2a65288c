import sqlite3

import numpy as np
import pytest

from monitor.domain.errors import ConfigError
from monitor.store.checkpoint import PIECE, Checkpoint, checkpoint_position, read_checkpoint, write_checkpoint
from monitor.store.folder import DamagedError, is_damage


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.db"


def noise(size=PIECE):
    return np.random.default_rng(0).normal(size=size)


def test_every_kind_of_value_comes_back_the_same_and_writable(path):
    grid = noise(60).reshape(3, 4, 5)
    arrays = {
        "c": grid,
        "fortran": np.asfortranarray(grid),
        "strided": grid[::2, ::-1, 1],
        "column": grid[0, :, 0],
        "scalar": np.array(3.5),
        "empty": np.empty((0, 7), np.float32),
        "odd/values": np.array([np.nan, -np.inf, -0.0]),
        "flags": np.array([True, False]),
        "words": np.array(["Zürich", ""]),
        "same as c": grid.copy(),
    }
    plain = {"tags": ["F1", "\ud800\n"], "none": None, "big": 2**70, "tree": {"a": [0.1]}}
    assert read_checkpoint(path) is checkpoint_position(path) is None
    write_checkpoint(path, Checkpoint(7, arrays | plain))
    found = read_checkpoint(path)
    assert found.position == checkpoint_position(path) == 7
    assert {key: found.saved[key] for key in found.saved.keys() - arrays.keys()} == plain
    for key, array in arrays.items():
        back = found.saved[key]
        assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
        assert (back.flags.writeable, np.isfortran(back)) == (True, np.isfortran(array))


def test_only_what_changed_is_written_and_the_file_does_not_grow(path):
    window = noise()
    assert write_checkpoint(path, Checkpoint(1, {"window": window})) == window.nbytes
    for position in range(2, 30):
        window[position * 7000] += 1
        assert write_checkpoint(path, Checkpoint(position, {"window": window})) == PIECE
    assert path.stat().st_size < window.nbytes + 3 * PIECE
    assert np.array_equal(read_checkpoint(path).saved["window"], window)


def test_a_write_that_fails_leaves_the_last_checkpoint(path, no_room):
    write_checkpoint(path, Checkpoint(1, {"window": noise()}))
    with no_room(), pytest.raises(sqlite3.Error) as full:
        write_checkpoint(path, Checkpoint(2, {"window": noise() + 1}))
    assert not is_damage(full.value)
    with pytest.raises(TypeError, match="objects"):
        write_checkpoint(path, Checkpoint(3, {"window": noise() + 2, "bad": np.array([{}])}))
    assert read_checkpoint(path).position == 1
    assert np.array_equal(read_checkpoint(path).saved["window"], noise())


def test_damage_anywhere_is_noticed_or_harmless(path):
    write_checkpoint(path, Checkpoint(1, {"window": noise(20_000), "rows": 5}))
    whole, random, noticed = path.read_bytes(), np.random.default_rng(1), 0
    for at in random.integers(100, len(whole), 60):
        path.write_bytes(whole[:at] + random.bytes(2000) + whole[at + 2000 :])
        try:
            saved = read_checkpoint(path).saved
        except (sqlite3.Error, DamagedError) as error:
            noticed += 1
            assert is_damage(error)  # noqa: PT017 - either outcome is right
        else:
            assert (saved["rows"], saved["window"].tobytes()) == (5, noise(20_000).tobytes())
    assert noticed > 30


def test_a_later_version_is_refused_and_left_alone(path):
    write_checkpoint(path, Checkpoint(1, {"rows": 5}))
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()
    before = path.read_bytes()
    for use in (read_checkpoint, checkpoint_position, lambda p: write_checkpoint(p, Checkpoint(2, {}))):
        with pytest.raises(ConfigError, match="a later version"):
            use(path)
    assert path.read_bytes() == before
