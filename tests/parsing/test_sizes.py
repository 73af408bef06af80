import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaling import InputError
from scaling.parsing.sizes import format_size, parse_size


@pytest.mark.parametrize(
    "size", ["4.1M", "4_100_000", "4.1e6", "4100k", " 4.1 m", ".0041B", 4_100_000, 4.1e6]
)
def test_spellings_of_one_size(size):
    assert parse_size(size) == 4_100_000


@pytest.mark.parametrize(
    "size",
    ["1.5.3B", "", "k", "1,5k", "1,000", "-3", 0, "1.5", "1e999", "nan", float("inf"), True, "4MB", [1]],
)
def test_what_is_not_a_size_is_refused(size):
    with pytest.raises(InputError, match="is not a size"):
        parse_size(size)


@given(st.integers(1, 10**24))
def test_a_formatted_size_reads_back(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.005)


def test_rounding_up_changes_the_suffix():
    assert [format_size(size) for size in (999, 999_999, 12_288)] == ["999", "1M", "12.3k"]
