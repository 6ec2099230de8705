"""Each source's candidates from several recommenders, and the columns that describe them."""

import numpy as np

from seesaw.arrays import Array, as_csr
from seesaw.features.links.factors import Factors, scaled, sizes, strike, take_best
from seesaw.features.links.interactions import faded, interactions, known_attributes, trend
from seesaw.features.links.known import SOURCE, TARGET, Links
from seesaw.features.links.likeness import unit_rows
from seesaw.features.links.pair_history import PairHistory
from seesaw.features.links.scorers import new_links_of
from seesaw.features.links.sequences import Sequences
from seesaw.features.named import Names
from seesaw.method.links.als import ALS
from seesaw.method.links.habits import TRANSITIONS, OwnHistory, own_factors
from seesaw.method.links.item_based import EASE, ITEM_KNN
from seesaw.method.links.sasrec import SASREC
from seesaw.store.bundles import Bundle

_OWN_COLUMNS = 8  # of each end's attributes
_HALF_LIVES = (0.01, 0.04, 0.2)


class Shortlists:
    """The recommenders on one relation: each source's candidates, and their columns."""

    def __init__(
        self, links: Links, weights: Bundle, attributes: Array | None, count: int, names: Names
    ) -> None:
        relation, self._names = int(links.asked[0]), names
        self.links, self.count, self.has_times = links, count, links.records.times is not None
        if als := weights.group("als"):
            self.first = ALS.served(links, relation, als, attributes)
            knn = ITEM_KNN.served(links, relation, {}, attributes)
            self.models = {"als": self.first, "item-knn": knn}
        else:
            sources, targets = (
                as_csr((len(links.candidates(relation, side)), 1)) for side in (0, 1)
            )
            self.first = Factors(sources, targets, trend(links, relation, TARGET, _HALF_LIVES[-1]))
            self.models = {"trend": self.first}
        if weights.group("ease"):
            self.models["ease"] = EASE.served(links, relation, weights.group("ease"), attributes)
        self.finders = list(self.models.values())
        self._past: PairHistory | None = None
        self._early: list[tuple[Factors, int]] = []  # further finders, and how many each names
        if "clock" in weights.arrays and als:
            self._read_order(relation, weights)
        if "clock" in weights.arrays and links.has_repeats:
            self._past = OwnHistory().history(links, relation, weights.arrays)
            self.models["own history"] = own_factors(self._past)
            self._early.insert(0, (self.models["own history"], count))
        self.sources, self._strike = (
            links.candidates(relation, SOURCE),
            new_links_of(links, relation, SOURCE),
        )
        matrix, known = interactions(links, relation, 1), links.matrix(relation)
        degrees = [np.maximum(sizes(known, side), 1) for side in (0, 1)]
        mean = scaled(known, 1 / degrees[0])
        # Degrees are told as shares, so that they mean the same once more links are known.
        self.popularity = np.log((sizes(known, 1) + 0.5) / max(known.nnz, 1))
        taste = mean @ self.popularity
        of_sources = [
            np.log((sizes(known, 0) + 0.5) / max(known.nnz, 1)),
            taste,
            mean @ self.popularity**2 - taste**2,
        ]
        of_targets = [
            self.popularity,
            matrix.sum(axis=0) / degrees[1],
            known.T @ taste / degrees[1],
            known.T @ of_sources[0] / degrees[1],
        ]
        if self.has_times:
            trends = [
                [trend(links, relation, side, life) for life in _HALF_LIVES] for side in (0, 1)
            ]
            of_sources += trends[SOURCE]
            of_targets += [
                *trends[TARGET],
                *(each / np.exp(self.popularity) for each in trends[TARGET]),
            ]
            self.trending = trends[TARGET][1]
        if self.has_times and als:
            self.models["recent item-knn"] = Factors(faded(known, links, relation, 2), knn.targets)
        if (unit := known_attributes(links, attributes)) is not None:
            own, theirs = (unit[links.candidates(relation, side)] for side in (0, 1))
            self.models["target's attributes"] = Factors(mean @ theirs, theirs)
            self.models["source's attributes"] = Factors(own, known.T @ own / degrees[1][:, None])
            of_sources += list(own[:, :_OWN_COLUMNS].T)
            of_targets += list(theirs[:, :_OWN_COLUMNS].T)
        self.own = [np.column_stack(each).astype(np.float32) for each in (of_sources, of_targets)]

    def _read_order(self, relation: int, weights: Bundle) -> None:
        """Add the models that read each source's sequence."""
        links, models, count = self.links, self.models, self.count
        sequences = Sequences.of(links, relation)
        models["transitions"] = TRANSITIONS.factors(links, relation, {})
        self._early.append((models["transitions"], count // 2))
        latest, recent = sequences.votes(1, 1), sequences.votes(3, 0.7)
        models["what follows the latest"] = Factors(latest, sequences.transitions(1, 1, 0).T)
        models["what is near the latest"] = Factors(latest, models["transitions"].targets)
        models["what precedes the recent"] = Factors(recent, sequences.transitions(3, 0, 1).T)
        tables = {"als": self.first.targets}
        if own := weights.group("sasrec"):
            models["sasrec"], tables["sasrec"] = (
                SASREC.factors(links, relation, own),
                own["targets"],
            )
            self._early.append((models["sasrec"], count // 2))
        for name, table in tables.items():
            unit = unit_rows(table)
            models[f"like the latest, by {name}"] = Factors(latest @ unit, unit)
            models[f"like the recent, by {name}"] = Factors(unit_rows(recent @ unit), unit)

    def of(self, rows: Array) -> tuple[Array, Array]:
        """Return the first model's scores for these sources, and their candidates' places."""
        first, *others = (model.lists(SOURCE, rows) for model in self.finders)
        count = self.count // 3 if self._early else self.count
        blocks = [
            *((model.lists(SOURCE, rows), own) for model, own in self._early),
            (first.copy(), count // 2),
            *((each, count // 2 // len(others)) for each in others),
        ]
        if self.has_times:
            blocks.append((np.tile(self.trending, (len(rows), 1)), count * 4 // 10))
        picks: list[Array] = []
        for block, count in blocks:
            self._strike(block, self.sources[rows])
            for places in picks:
                strike(block, places)
            picks.append(take_best(block, count))
        return first, np.hstack(picks)

    def table(self, rows: Array, places: Array) -> Array:
        """Return a row for each candidate, which also says how it stands among its source's."""
        sources, targets = np.repeat(rows, places.shape[1]), places.ravel().clip(0)
        columns = {"source": self.own[SOURCE][sources], "target": self.own[TARGET][targets]}
        columns["popularity against taste"] = self.popularity[targets] - columns["source"][:, 1]
        standards = []
        for name, model in self.models.items():
            scores = np.where(places < 0, 0, model.pairs(sources, targets).reshape(places.shape))
            spread = scores.std(axis=1, keepdims=True) + np.float32(1e-9)
            best = np.abs(scores.max(axis=1, keepdims=True)) + np.float32(1e-9)
            relative = scores / best, (scores - scores.mean(axis=1, keepdims=True)) / spread
            columns[name] = np.column_stack([each.ravel() for each in (scores, *relative)])
            standards.append(relative[1].reshape(-1, 1))
        # With few examples, this is what the trees have time to find.
        counts = len(self.finders), len(standards)
        columns["agreement"] = np.hstack([np.mean(standards[:n], axis=0) for n in counts])
        if self._past:
            columns |= {n: own[:, None] for n, own in self._past.columns(sources, targets).items()}
        return self._names.matrix(columns)
