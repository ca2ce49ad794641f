import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from polykaryon.geometry import Box

boxes = st.builds(
    Box, st.integers(0, 60), st.integers(0, 60), st.integers(0, 40), st.integers(0, 40), st.just(0.5)
)


def painted(box):
    image = np.zeros((100, 100), int)
    image[box.within()] = 1
    return image


@given(boxes, st.integers(1, 50))
def test_pieces_cover_a_box_exactly_once(box, side):
    assert (sum(map(painted, box.split(side)), np.zeros((100, 100), int)) == painted(box)).all()


@given(boxes, boxes)
def test_overlap_is_the_pixels_in_both(first, second):
    assert (painted(first & second) == painted(first) & painted(second)).all()


def test_alignment_moves_edges_outward_on_both_sides_of_the_corner():
    assert Box(-5, 33, 10, 31, 0.5).aligned(32) == Box(-32, 32, 64, 32, 0.5)


def test_rounding_error_adds_no_pixel_at_another_resolution():
    assert Box(3, 3, 3, 3, 0.1).at(0.3) == Box(1, 1, 1, 1, 0.3)
