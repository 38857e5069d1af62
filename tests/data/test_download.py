import hashlib

import pytest

from forecastlab.data.datasets.download import public_file
from forecastlab.errors import UserError

CHECKSUM = hashlib.sha256(b"published").hexdigest()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FORECASTLAB_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_file_is_fetched_once_and_checked_each_time(tmp_path, cache):
    source = tmp_path / "source"
    source.write_bytes(b"published")
    assert public_file("a.csv", source.as_uri(), CHECKSUM).read_bytes() == b"published"
    source.unlink()
    assert list(cache.iterdir()) == [public_file("a.csv", source.as_uri(), CHECKSUM)]
    (cache / "a.csv").write_bytes(b"edited")
    with pytest.raises(UserError, match="not the published file"):
        public_file("a.csv", source.as_uri(), CHECKSUM)


@pytest.mark.parametrize("content", [None, b"cut short"])
def test_a_failed_download_leaves_nothing_and_says_where_the_file_goes(tmp_path, cache, content):
    if content:
        (tmp_path / "source").write_bytes(content)
    with pytest.raises(UserError, match="FORECASTLAB_DATA"):
        public_file("a.csv", (tmp_path / "source").as_uri(), CHECKSUM)
    assert not (cache / "a.csv").exists()
