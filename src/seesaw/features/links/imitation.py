"""A product of two matrices that imitates a slow model of pairs, to say which pairs to ask it."""

import numpy as np

from seesaw.arrays import Array
from seesaw.features.links.factors import Factors, best_of
from seesaw.features.links.known import Links, Lists
from seesaw.features.links.scorers import LinkScorer, LinkSelection

_OTHERS = 500  # of each list, which are drawn to stand for all but its best


def usual_scores(block: Array) -> Array:
    """Return each candidate's mean lead in some lists, in which what is struck counts as usual."""
    is_there = block > -np.inf
    means = np.where(is_there, block, 0).sum(axis=1) / np.maximum(is_there.sum(axis=1), 1)
    return np.asarray(np.where(is_there, block - means[:, None], 0).mean(axis=0))


def imitation(
    links: Links, sample: Lists, block: Array, views: list[Array], top: int
) -> LinkScorer:
    """Fit the weights of cosines in several `views` of the nodes, to the best of a sample of lists.

    `block` has the model's scores of those lists. The result scores lists of the same side.
    """
    from sklearn.linear_model import LogisticRegression

    others, rng = links.candidates(sample.relation, 1 - sample.side), np.random.default_rng(0)
    degrees = np.log1p(np.bincount(links.records.ends.ravel(), minlength=links.nodes))[:, None]
    ones = np.ones((links.nodes, 1))
    terms = [(view, view[others]) for view in views]
    terms += [
        (ones, usual_scores(block)[:, None]),
        (degrees, ones[others]),
        (degrees, degrees[others]),
    ]
    terms += [(ones, degrees[others] ** power) for power in (1, 2)]
    best = best_of(block, 3 * top)[0]
    places = np.hstack([best, rng.integers(len(others), size=(len(block), _OTHERS))])
    is_best = (places[:, :, None] == best[:, None]).any(axis=2)
    rows, columns = np.nonzero(
        is_kept := (places >= 0) & (np.take_along_axis(block, places, 1) > -np.inf)
    )
    anchors, places = sample.anchors[rows], places[rows, columns]
    table = np.column_stack([Factors(*term).pairs(anchors, places) for term in terms])
    weights, spreads = np.ones(len(terms)), table.std(axis=0) + 1e-9
    if 0 < is_best[is_kept].mean() < 1:
        standard, stands_for = (
            (table - table.mean(axis=0)) / spreads,
            np.where(is_best[is_kept], 1, 10),
        )
        weights = (
            LogisticRegression(max_iter=300).fit(standard, is_best[is_kept], stands_for).coef_[0]
            / spreads
        )
    own, theirs = zip(*terms, strict=True)
    factors = Factors(
        np.hstack(own), np.hstack([w * each for w, each in zip(weights, theirs, strict=True)])
    )

    def score(examples: LinkSelection) -> Array:
        assert isinstance(examples, Lists)
        return factors.lists(0, examples.anchors)

    return score
