from hypothesis import given, settings
from hypothesis import strategies as st

from kbisect.search.reduction import reduce


@settings(deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 19), min_size=1), st.sets(st.integers(0, 19)), st.integers(1, 4))
def test_keeps_exactly_what_is_needed_and_never_asks_twice(needed, likely, slots):
    asked = []

    def suffice(subsets):
        asked.extend(map(tuple, subsets))
        return [needed <= set(subset) for subset in subsets]

    assert reduce(list(range(20)), sorted(likely), suffice, slots) == sorted(needed)
    assert len(asked) == len(set(asked))
