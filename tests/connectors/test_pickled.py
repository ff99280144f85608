import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stores import pickled
from stores.contract import StoreError

ATOMS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
DATA = st.recursive(
    ATOMS | st.binary(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(ATOMS, inner),
    max_leaves=12,
)
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@quick
@given(DATA, st.sampled_from([3, 4, 5]))
def test_plain_data_reads_as_python_would_load_it(data, protocol):
    assert pickled.read(pickle.dumps([data, data], protocol)) == [data, data]


def test_a_vector_longer_than_a_batch_and_a_frame_is_read_whole():
    vector = [n / 7 for n in range(10_000)]
    assert pickled.read(pickle.dumps(vector, 4)) == vector


def test_a_call_is_described_and_not_made(tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    assert isinstance(pickled.read(pickle.dumps(Touching())), pickled.Made)
    assert not (tmp_path / "ran").exists()


def test_a_cut_or_unknown_pickle_is_an_error():
    whole = pickle.dumps({"id": "a", "vector": [0.5, 1.5], "payload": {"n": 300}})
    for content in [*(whole[:n] for n in range(len(whole))), pickle.dumps("a", 0), b"\xff"]:
        with pytest.raises(StoreError, match="not known"):
            pickled.read(content)
