import gzip
import hashlib

import pytest

import glassnet as gn
from glassnet.data.idx import MNIST_FOLDER, read_idx


def test_the_packaged_mnist_is_the_published_one():
    sums = [
        hashlib.md5(gzip.decompress(path.read_bytes())).hexdigest()
        for path in sorted(MNIST_FOLDER.glob("*.gz"))
    ]
    assert sums == [
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
    ]
    data = gn.load_data("mnist")
    assert (len(data.train), len(data.test), data.test.inputs.max()) == (60000, 10000, 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "header"),
        (b"hello", "header"),
        (b"\0\0\x08\x01\0\0\0\x05abc", "damaged"),
        (b"\0\0\x08\x02" + b"\xff" * 8, "allowed"),
    ],
)
def test_a_bad_file_is_named(tmp_path, data, message):
    (tmp_path / "bad").write_bytes(data)
    with pytest.raises(gn.GlassnetError, match=f"bad .*{message}"):
        read_idx(tmp_path / "bad")


def test_a_folder_like_mnists_is_read():
    found, expected = gn.load_data(MNIST_FOLDER), gn.load_data("mnist")
    assert found.about["strokes"]
    assert (found.test.stored == expected.test.stored).all()
    assert (found.train.targets == expected.train.targets).all()
