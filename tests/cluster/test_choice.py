"""Which input counts as large."""

import gzip

import numpy as np
import pytest

from distsec.cluster.choice import is_large, unpacked_size
from distsec.core.storage import Location


@pytest.mark.parametrize(("mebibytes", "expected"), [(20, False), (40, True)])
def test_a_tightly_packed_gzip_file_counts_as_its_text(tmp_path, mebibytes, expected):
    text = np.random.default_rng(0).bytes(500_000).ljust(mebibytes << 20, b"0")
    path = tmp_path / "flows.csv.gz"
    path.write_bytes(gzip.compress(text, compresslevel=1))
    files = [Location.of(path)]
    assert unpacked_size(files) == len(text)
    assert is_large(files) == expected


def test_the_last_member_of_a_gzip_file_does_not_stand_for_all(tmp_path):
    path = tmp_path / "flows.csv.gz"
    path.write_bytes(gzip.compress(np.random.default_rng(0).bytes(500_000)) + gzip.compress(b"1"))
    assert unpacked_size([Location.of(path)]) == 8 * path.stat().st_size
