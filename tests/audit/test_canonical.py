import pytest
import rfc8785
from hypothesis import example, given, settings
from hypothesis import strategies as st

from audit import canonical

TEXT = st.text(st.characters(max_codepoint=127), max_size=8) | st.text(max_size=3)
SCALARS = st.none() | st.booleans() | TEXT | st.integers(1 - 2**53, 2**53 - 1)
VALUES = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(VALUES)
@example({"a": "".join(map(chr, range(128))), "B": [1.0, 1e21, -0.0, True]})
@example("".join(map(chr, range(128))))
@example({"\U0001f600": 1, "\ufb33": 2})
def test_it_spells_as_the_reference_does(value):
    assert canonical.dumps(value) == rfc8785.dumps(value)


@pytest.mark.parametrize("value", [2**53, [-(2**53)], {1: 2}, float("nan"), "\ud800", [b""]])
def test_it_refuses_what_the_reference_refuses(value):
    with pytest.raises(rfc8785.CanonicalizationError):
        canonical.dumps(value)
