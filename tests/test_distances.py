import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cosine

from task2vec.distances import distance_matrix, symmetric_distance
from task2vec.errors import Task2VecError
from tests.factories import made_up_embedding

VECTORS = arrays(np.float32, 6, elements=st.just(0.0) | st.floats(2.0**-30, 2.0**30, width=32))


@given(VECTORS, VECTORS, arrays(np.int8, 6, elements=st.integers(-9, 9)))
def test_the_distance_is_symmetric_bounded_and_blind_to_a_filters_scale(a, b, powers):
    distance, scale = symmetric_distance(a, b), np.float32(2) ** powers
    assert 0 <= distance <= 1
    assert symmetric_distance(a, a) == 0
    assert symmetric_distance(b, a) == distance
    assert symmetric_distance(a * scale, b * scale) == distance


def test_it_is_the_papers_cosine_and_dead_filters_say_nothing():
    a, b = np.random.default_rng(0).exponential(size=(2, 50))
    expected = cosine(a / (a + b), b / (a + b))
    assert symmetric_distance(np.pad(a, 3), np.pad(b, 3)) == pytest.approx(expected)
    assert symmetric_distance(0 * a, b) == 1


def test_the_asymmetric_distance_credits_the_source():
    a, b = made_up_embedding(0), made_up_embedding(1)
    expected = symmetric_distance(a.fisher, b.fisher) - 0.15 * symmetric_distance(
        a.fisher, a.trivial
    )
    matrix = distance_matrix([a, b], asymmetric=True)
    assert matrix[0, 1] == pytest.approx(expected)
    back = symmetric_distance(b.fisher, a.fisher) - 0.15 * symmetric_distance(b.fisher, b.trivial)
    assert matrix[0, 1] != matrix[1, 0] == pytest.approx(back)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_size": 64}, "image size 32 against image size 64"),
        ({"probe": "other", "weights_hash": "ff"}, r"against probe other \(weights ff\)"),
        ({"method": "domain"}, "method fisher against method domain"),
    ],
)
def test_other_specs_are_refused_with_how_they_differ(change, message):
    with pytest.raises(Task2VecError, match=message):
        distance_matrix([made_up_embedding(0), made_up_embedding(1, **change)])
