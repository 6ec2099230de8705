import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale

import seesaw
from seesaw.features import ablations
from seesaw.features.attributes import node_attributes
from seesaw.features.encoders import Categories, Numbers, SparseNumbers, Tfidf
from seesaw.features.reduction import leading_axes


def test_numbers_are_standardised_and_a_gap_is_flagged():
    matrix = np.random.default_rng(0).normal(5, 3, (50, 2))
    np.testing.assert_allclose(Numbers.fit(matrix).transform(matrix), scale(matrix), atol=1e-5)
    matrix[3, 1] = np.nan
    out = Numbers.fit(matrix).transform(matrix)
    assert (out[3, 1], out[:, 2].nonzero()[0].tolist()) == (0, [3])


def test_a_heavy_tail_does_not_flatten_the_other_values():
    matrix = np.r_[1:100, 1e12][:, None]
    assert np.ptp(Numbers.fit(matrix).transform(matrix)[:99]) > 1


def test_sparse_numbers_stay_sparse_and_keep_their_proportions():
    matrix = sp.csr_array(np.array([[3, 0, 0], [0, 4, 0]], np.float32))
    out = SparseNumbers.fit(matrix).transform(matrix)
    np.testing.assert_allclose(out.data, np.array([3, 4]) * 2**0.5 / 5, rtol=1e-6)


def test_an_unknown_or_blank_category_is_all_zeros():
    encoder = Categories.fit(pl.Series(["b", "a", None]))
    assert encoder.transform(pl.Series(["b", "new", None])).toarray().tolist() == [
        [0, 1],
        [0, 0],
        [0, 0],
    ]


@pytest.mark.parametrize(
    ("padding", "pieces"),
    [("", {"analyzer": "char_wb", "ngram_range": (3, 4)}), (" in a very long tale", {})],
    ids=["short texts by letters", "long texts by words"],
)
def test_tfidf_from_its_stored_state_agrees_with_scikit_learn(padding, pieces):
    texts = pl.Series(["red fox fox", "red hen", "fox and hen", None]) + padding
    peer = TfidfVectorizer(min_df=2, sublinear_tf=True, **pieces)
    expected = peer.fit_transform(texts.fill_null(""))
    np.testing.assert_allclose(
        Tfidf.fit(texts).transform(texts).toarray(), expected.toarray(), atol=1e-6
    )


def test_the_label_and_the_split_are_never_attributes():
    nodes = pl.DataFrame(
        {"id": ["a", "b"], "label": [0, 1], "split": ["train", "val"], "x": [1, 3]}
    )
    graph = seesaw.read(pl.DataFrame({"source": ["a"], "target": ["b"]}), nodes=nodes)
    assert node_attributes(graph, ["label"]).matrix.tolist() == [[-1], [1]]


@pytest.mark.parametrize(("ratio", "columns"), [(1, 1433), (0.01, 14), (0.0001, 1)])
def test_a_ratio_keeps_the_first_columns(ratio, columns):
    assert ablations.first_columns(np.arange(1433)[None], ratio).tolist() == [list(range(columns))]


@pytest.mark.parametrize("layout", [np.array, sp.csr_array])
def test_rows_are_scaled_to_one_sum(layout):
    sums = ablations.row_normalised(layout([[1.0, 3, 0], [0, 0, 0], [0, 0, 9]])).sum(axis=1)
    assert sums[1] == 0
    assert sums[0] == pytest.approx(sums[2])


def test_many_columns_of_mostly_zeros_stay_a_sparse_bag():
    words = (np.random.default_rng(0).random((40, 60)) < 0.1).astype(int)
    nodes = pl.DataFrame(words).with_columns(id=pl.int_range(40), age=pl.int_range(40) + 100)
    matrix = node_attributes(seesaw.read([(0, 1)], nodes=nodes)).matrix.toarray()
    assert np.array_equal(matrix[:, :60] > 0, words)
    assert np.ptp(matrix[:, :60][words > 0]) == 0
    assert matrix[:, 60].std() == pytest.approx(1)


@pytest.mark.parametrize("shape", [(200, 60), (40, 150), (12, 30)])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_leading_axes_are_those_of_scikit_learn(shape, layout):
    from sklearn.utils.extmath import randomized_svd

    matrix = layout(np.random.default_rng(0).normal(size=shape).astype(np.float32))
    expected = randomized_svd(matrix, 8, n_iter=3, random_state=0)[2].T
    np.testing.assert_allclose(leading_axes(matrix, 8), expected, atol=1e-3)
