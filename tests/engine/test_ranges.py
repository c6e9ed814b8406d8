from hypothesis import given
from hypothesis import strategies as st

from npuemu.isa.ranges import Ranges

bounds = st.tuples(st.integers(0, 24), st.integers(0, 24))


@given(st.lists(st.tuples(st.booleans(), bounds, bounds), min_size=5, max_size=30))
def test_ranges_agree_with_a_set(steps):
    ranges, model = Ranges(), set()
    for adding, changed, asked in steps:
        (ranges.add if adding else ranges.discard)(*changed)
        (model.update if adding else model.difference_update)(range(*changed))
        assert len(ranges) == len(model)
        assert ranges.overlaps(*asked) == bool(model.intersection(range(*asked)))
