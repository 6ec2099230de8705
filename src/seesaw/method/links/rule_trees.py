"""Completing a knowledge graph by its path rules: the simplest alone, or all under trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from seesaw.arrays import Array, unique
from seesaw.features.data import Data
from seesaw.features.links.known import SOURCE, TARGET, Links, Lists, Pairs
from seesaw.features.links.rule_answers import Found, RuleAnswers, RuleScores
from seesaw.features.links.rules import Facts, Rules, as_queries, turns
from seesaw.features.links.scorers import by_relation
from seesaw.features.named import Names
from seesaw.kernels.rules import BEST, LONGEST
from seesaw.kernels.threads import in_threads
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.forest import tree_predictor
from seesaw.method.links.base import AUTO, SCORES_LISTS, links_of
from seesaw.method.links.embeddings import COMPLEX, complex_scorer
from seesaw.method.links.ranker import Candidates, LinkRanker
from seesaw.method.traits import Role, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

_FOLLOWS_RULES = replace(SCORES_LISTS, reads_types=True, ignores_weights=True)
_MOST_FOR_TREES, _SHARE_FOR_TREES = 20_000, 0.3  # of the facts
_HIDDEN, _HIDDEN_FROM_VECTORS = 0.05, 0.1  # of the facts: at a time, and in all
_FIRST_NEGATIVES, _LATER_SHARE = 12, 0.15  # of a list's candidates, that the trees learn from
_PRIOR_WEIGHT = 0.7  # of the vectors' score, to which the trees add
_QUERIES_AT_ONCE = 128
_EARLY = "early complex"


def _ends(pairs: Pairs, links: Links) -> Array:
    """Return one number for each two nodes, whatever links them."""
    return np.asarray(np.sort(pairs.ends, axis=1) @ [links.nodes, 1])


def _known_queries(supervision: LinkSupervision, seed: int) -> tuple[Array, Array]:
    """Return the asked facts as queries from their sources and their targets, in a random order.

    If few validation facts have another link between their ends, up to half hide all such links.
    The others still teach that the reverse of a known fact is likely.
    """
    links, rng = supervision.links, np.random.default_rng(seed)
    records = links.records[np.isin(links.records.relations, links.asked)]
    records = records[rng.permutation(np.unique(links.codes(records), return_index=True)[1])]
    known, counts = np.unique(_ends(links.records, links), return_counts=True)
    val = supervision.val.examples[supervision.val.linked]
    usual = np.mean(counts[np.searchsorted(known, _ends(records, links))] > 1)
    wanted = np.isin(_ends(val, links), known).mean() if len(val) else usual
    share = max(1.1 * wanted / max(usual, 1e-9), 0.5)
    hides_all = links.is_symmetric | (rng.random(len(records)) >= share)
    return as_queries(records, 0, hides_all), as_queries(records, 1, hides_all)


def _without(links: Links, facts: Array) -> tuple[Links, Links]:
    """Return the links that stay when these facts are hidden, and the facts' own."""
    hidden = Pairs(facts[:, [0, 2]], facts[:, 1] // 2)
    is_own = np.isin(links.codes(links.records), links.codes(hidden))
    is_beside = np.isin(_ends(links.records, links), _ends(hidden[facts[:, 3] > 0], links))
    return links[~(is_own | is_beside)], links[is_own]


def _lists(hidden: Pairs) -> Iterator[Lists]:
    """Yield the queries that these facts answer, a few at a time."""
    for relation, side in product(unique(hidden.relations).tolist(), (SOURCE, TARGET)):
        anchors = unique(hidden.ends[hidden.relations == relation, side])
        for first in range(0, len(anchors), _QUERIES_AT_ONCE):
            yield Lists(relation, side, anchors[first : first + _QUERIES_AT_ONCE])


def _examples(
    answers: RuleAnswers, hidden: Links, links: Links, names: Names, lists: Lists
) -> Candidates:
    """Describe the candidates of some queries that hidden facts answer, less the known links."""
    rng = np.random.default_rng([lists.relation, lists.anchors[0]])
    found = answers.candidates(lists, rng.integers(links.nodes, size=(len(lists.anchors), 5)))[0]
    is_right = hidden.holds(found.pairs)
    is_sure = is_right | (found.places < _FIRST_NEGATIVES)
    if answers.vectors:
        is_sure |= turns(found.queries, -found.priors) < _FIRST_NEGATIVES
    kept = is_sure | (rng.random(len(is_sure)) < _LATER_SHARE)
    kept &= (is_right | links.is_new(found.pairs)) & np.isin(found.queries, found.queries[is_right])
    found, weights = found[kept], np.where(is_sure, 1, 1 / _LATER_SHARE)[kept]
    groups = (2 * lists.relation + lists.side) * links.nodes + lists.anchors[found.queries]
    table = answers.table(found, names)
    return Candidates(table, is_right[kept], weights, groups, _PRIOR_WEIGHT * found.priors)


@dataclass(frozen=True)
class Inverses(Method):
    """The best rule of one step: a symmetry, an inverse or a duplicate. After it, popularity."""

    step_name = "inverses"

    @property
    def traits(self) -> Traits:
        return replace(_FOLLOWS_RULES, role=Role.RULE)

    def train(self, data: Data, supervision: Any, seed: int, runtime: Runtime) -> Bundle:
        facts, queries = Facts(supervision.links), np.vstack(_known_queries(supervision, seed))
        rules = facts.mined(queries, 1, facts.ways, runtime)
        return Bundle(grouped("rules", rules._asdict()), {"parameters": len(rules.paths)})

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        return {}

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        answers = RuleAnswers(links_of(supervision), Rules.of(step.group("rules")), 100)

        def score(found: Found) -> Array:
            (sources, targets), ways = found.pairs.ends.T, 2 * found.pairs.relations
            ties = np.log1p(answers.facts.degrees(sources, ways))
            ties += np.log1p(answers.facts.degrees(targets, ways + 1))
            best = found.columns[:, BEST : BEST + 2].max(axis=1)
            return np.asarray(np.log(best + 1e-4 * ties + 1e-5))

        return by_relation(answers.links, lambda relation: RuleScores(answers, relation, score))


@dataclass(frozen=True)
class RuleTrees(LinkRanker):
    """Known facts are asked as if they were missing. Some choose the rules, others the trees."""

    step_name = "rule-trees"
    continues = True

    length: int = within(AUTO, 1, LONGEST, auto=AUTO)  # 5 if the graph is sparse, else 3
    rules: int = within(1000, 1)  # for each relation, at most
    candidates: int = within(100, 10)  # for each query
    dim: int = within(0, 0)  # of the vectors of a `complex` that it also trains; 0 means none

    @property
    def uses_torch(self) -> bool:  # type: ignore[override]
        return self.dim > 0

    @property
    def uses_device(self) -> bool:  # type: ignore[override]
        return self.dim > 0

    @property
    def traits(self) -> Traits:
        return replace(_FOLLOWS_RULES, is_inductive=not self.dim, time_share=0.6)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 2000 * min(data.adjacency.nnz, 2 * _MOST_FOR_TREES) + 8 * data.nodes * self.dim

    def _parted(self, supervision: LinkSupervision, seed: int) -> tuple[Array, Array]:
        """Return the facts for the trees as queries from their sources, and the rules' queries."""
        sides = _known_queries(supervision, seed)
        share = _HIDDEN_FROM_VECTORS if self.dim else _SHARE_FOR_TREES
        count = min(int(share * len(sides[0])), _MOST_FOR_TREES)
        return sides[0][:count], np.vstack([own[count:] for own in sides])

    def _vectors(self, data: Data, given: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        """Train the vectors, or with `start` go on from those for a short while."""
        model = replace(COMPLEX, dim=self.dim, epochs=15, max_updates=7000)
        if given.start:
            model = replace(model, epochs=3, max_updates=1500, lr=model.lr / 2)
        return model.train(data, replace(given, choices=None), seed, runtime)

    def plan(self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        links, plan = supervision.links, Bundle({})
        start = Bundle(supervision.start or {}).group("complex")
        if not supervision.start:
            facts, (hidden, queries) = Facts(links), self._parted(supervision, seed)
            length = self.length or (5 if links.is_sparse else 3)
            rules = facts.mined(queries, length, self.rules, runtime)
            plan.arrays.update(grouped("rules", rules._asdict()))
            if self.dim:  # the trees learn from vectors that have not seen the facts to be found
                early = replace(supervision, links=_without(links, hidden)[0])
                first = self._vectors(data, early, seed, runtime.within(0.6))
                start, plan.info["cut_short"] = first.arrays, first.info["cut_short"]
                plan.arrays.update(grouped(_EARLY, start))
        if self.dim:
            later = self._vectors(
                data, replace(supervision, start=start), seed, runtime.within(0.4)
            )
            plan.arrays.update(grouped("complex", later.arrays))
        return plan

    def training_pairs(
        self, data: Data, supervision: LinkSupervision, plan: Bundle, seed: int, runtime: Runtime
    ) -> Iterator[Candidates]:
        links, advance = supervision.links, runtime.pace()
        facts, names = self._parted(supervision, seed)[0], Names(plan.arrays, "rules", is_new=True)
        early = {name: plan.arrays.pop(f"{_EARLY}/{name}") for name in plan.group(_EARLY)}
        # They are hidden many at a time. One alone would be the only node with a lower degree.
        size = int(_HIDDEN * len(links.records)) + 1
        for first in range(0, len(facts), size):
            rest, hidden = _without(links, facts[first : first + size])
            work = partial(_examples, self._answers(rest, plan, early), hidden, links, names)
            yield from in_threads(work, list(_lists(hidden.records)), runtime.threads)
            advance((first + size) / len(facts) / 2)

    def _answers(self, links: Links, step: Bundle, tables: dict[str, Array]) -> RuleAnswers:
        vectors = complex_scorer(links, tables["vectors"], tables["relations"]) if tables else None
        return RuleAnswers(links, Rules.of(step.group("rules")), self.candidates, vectors)

    def apply(self, weights: Bundle, inputs: Inputs, runtime: Runtime) -> dict[str, Array]:
        tables = weights.group("complex")
        return grouped("complex", COMPLEX.apply(Bundle(tables), inputs, runtime) if tables else {})

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        answers = self._answers(links_of(supervision), step, step.group("complex"))
        names = Names(step.arrays, "rules")
        predict = tree_predictor(step.arrays["trees"], floor=-np.inf)

        def score(found: Found) -> Array:
            return np.asarray(predict(answers.table(found, names)) + _PRIOR_WEIGHT * found.priors)

        return by_relation(answers.links, lambda relation: RuleScores(answers, relation, score))


METHODS = (
    Inverses(name="inverses", summary="The reverse of a known fact, or its duplicate"),
    RuleTrees(
        rounds=300,
        lr=0.1,
        leaves=31,
        min_leaf=100,
        column_share=0.5,
        bins=255,
        name="rule-trees",
        summary="Boosted trees on the path rules that lead to each candidate",
        citation="Meilicke et al. 2019; Lao and Cohen 2010",
    ),
)
