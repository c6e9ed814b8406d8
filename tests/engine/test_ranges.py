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


@given(st.lists(st.tuples(st.integers(0, 24), st.integers(1, 4)), min_size=5, max_size=30))
def test_a_range_can_be_claimed_only_if_it_is_all_free(steps):
    ranges, model = Ranges(), set()
    for start, length in steps:
        wanted = range(start, start + length)
        is_free = model.isdisjoint(wanted)
        assert ranges.claim(start, start + length) == is_free
        model.update(wanted if is_free else ())
        assert {at for at in range(30) if ranges.overlaps(at, at + 1)} == model
