"""What a start loads, and how it takes a damaged cache of kernels."""

import subprocess
import sys

import numpy as np
import pytest

from fitd.numerics import compiler
from fitd.numerics.census import count_values


def doubled(value):
    return 2 * value


@pytest.mark.parametrize("share", [0, 0.2, 0.99])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cut_file_in_the_cache_is_replaced(tmp_path, monkeypatch, suffix, share):
    monkeypatch.setattr(compiler, "CACHE_FOLDER", tmp_path)
    compiler.kernel(doubled)(1)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    for hits in (0, 1):
        kernel = compiler.kernel(doubled)
        assert kernel(21) == 42
        assert kernel.stats.cache_hits.total() == hits


@compiler.inner
def checked(value):
    if value < 0:
        raise IndexError("negative")
    return value + 1


def twice_checked(value):
    return checked(checked(value))


def test_inner_functions_work_when_compiled_and_when_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "CACHE_FOLDER", tmp_path)
    for hits in (0, 1):
        kernel = compiler.kernel(twice_checked)
        assert kernel(1) == 3
        with pytest.raises(IndexError, match="negative"):
            kernel(-1)
        assert kernel.stats.cache_hits.total() == hits


def test_a_warm_start_leaves_slow_imports_out():
    count_values(np.frombuffer(b"\0", np.uint8), 1)
    program = """
import sys, numpy, fitd.service
from fitd.numerics.census import count_values
count_values(numpy.frombuffer(bytes(1), numpy.uint8), 1)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    slow = {"numba.np.linalg", "scipy.linalg", "scipy.special", "prometheus_client", "pyarrow", "matplotlib"}
    assert "numba" in loaded
    assert not slow.intersection(loaded)
