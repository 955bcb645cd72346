import pytest

from ngcellboost.errors import InputError
from ngcellboost.formats.numbering import numbers_in, paired


@pytest.mark.parametrize(
    ("stems", "numbers"),
    [
        ("s1 s2 s10", [1, 2, 10]),
        ("DK55_s012_ch3 DK55_s015_ch3", [12, 15]),
        ("DK55_s012_ch3", [12]),
        ("DK55_012_ch3", [12]),
        ("007_143012 008_150955 010_160133", [7, 8, 10]),
        ("s1 s2_rescan2 S3", [1, 2, 3]),
        ("left_4 right_5", [4, 5]),
        ("m1_slide1_001 m1_slide1_002 m1_slide2_003", [1, 2, 3]),
        ("front middle back", None),
        ("DK55_front DK55_back", None),
        ("scan_20240131", None),
    ],
)
def test_sections_take_the_number_that_varies(stems, numbers):
    assert numbers_in([f"{stem}.jp2" for stem in stems.split()], {}) == numbers


def test_a_later_file_is_numbered_like_the_earlier_ones():
    assert numbers_in(["ch10007.tif"], {"ch10000.tif": 0, "ch10001.tif": 1}) == [7]


def test_one_unnumbered_file_does_not_renumber_the_rest():
    with pytest.raises(InputError, match=r"overview\.png is not numbered like"):
        numbers_in(["overview.png", "s4.tif", "s9.tif"], {})


@pytest.mark.parametrize(
    ("own", "theirs", "expected"),
    [
        ([100, 101, 103], [0, 1, 3], [0, 1, 3]),
        ([100, 101, 103], [0, 1, 2, 3], [0, 1, 3]),
        ([1, 2, 3], [0, 1, 2], [1, 2, 3]),
        ([7], [0, 1, 2], [7]),
    ],
)
def test_pairing_never_shifts_over_a_missing_file(own, theirs, expected):
    assert paired(own, theirs, by_order=False) == expected
