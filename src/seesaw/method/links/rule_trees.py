"""Completing a knowledge graph by its path rules: the simplest alone, or all under trees."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seesaw.arrays import Array
from seesaw.features.data import Data
from seesaw.features.links.known import Links, Pairs
from seesaw.features.links.rule_answers import Found, RuleAnswers, RuleScores
from seesaw.features.links.rules import Facts, Rules, as_queries
from seesaw.features.links.scorers import by_relation
from seesaw.features.named import Names
from seesaw.kernels.rules import BEST, LONGEST
from seesaw.kernels.threads import in_threads
from seesaw.method.base import Method
from seesaw.method.fitted import Inputs
from seesaw.method.forest import tree_predictor
from seesaw.method.links.base import AUTO, SCORES_LISTS, links_of
from seesaw.method.links.ranker import Candidates, LinkRanker
from seesaw.method.traits import Role, Traits
from seesaw.runtime import Runtime
from seesaw.settings import within
from seesaw.store.bundles import Bundle, grouped
from seesaw.tasks.links.supervision import LinkSupervision
from seesaw.tasks.supervision import Predictor, Supervision

_FOLLOWS_RULES = replace(SCORES_LISTS, reads_types=True, ignores_weights=True)
_SPARSE_DEGREE = 10  # below which long rules are few enough to follow
_MOST_FOR_TREES, _SHARE_FOR_TREES = 20_000, 0.3  # of the facts
_HIDDEN = 0.05  # of the facts, at a time
_FIRST_NEGATIVES, _LATER_SHARE = 12, 0.15  # of a list's candidates, that the trees learn from
_AT_RANDOM = 10  # further candidates, so that the trees also know pairs that no rule reaches
_HOPELESS = -9.0  # a score that the later trees need not refine
_QUERIES_AT_ONCE = 1024


def _ends(pairs: Pairs, links: Links) -> Array:
    """Return one number for each two nodes, whatever links them."""
    return np.asarray(np.sort(pairs.ends, axis=1) @ [links.nodes, 1])


def _known_queries(supervision: LinkSupervision, seed: int) -> tuple[Array, Array]:
    """Return the asked facts as queries from their sources and their targets, in a random order.

    Some hide every link between their ends, so that as few have one as in validation.
    """
    links, rng = supervision.links, np.random.default_rng(seed)
    records = links.records[np.isin(links.records.relations, links.asked)]
    records = records[rng.permutation(np.unique(links.codes(records), return_index=True)[1])]
    known, counts = np.unique(_ends(links.records, links), return_counts=True)
    val = supervision.val.examples[supervision.val.linked]
    usual = np.mean(counts[np.searchsorted(known, _ends(records, links))] > 1)
    wanted = np.isin(_ends(val, links), known).mean() if len(val) else usual
    hides_all = links.is_symmetric | (rng.random(len(records)) * usual >= 1.1 * wanted)
    return as_queries(records, 0, hides_all), as_queries(records, 1, hides_all)


def _examples(
    answers: RuleAnswers, hidden: Pairs, links: Links, names: Names, queries: Array
) -> Candidates:
    """Describe the candidates of some queries that hidden facts answer, less the known links."""
    rng = np.random.default_rng(queries[0, :2])
    found = answers.candidates(queries, rng.integers(links.nodes, size=(len(queries), _AT_RANDOM)))
    codes, pairs = links.codes(found.pairs), found.pairs
    is_right = np.isin(codes, links.codes(hidden))
    is_sure = is_right | (found.places < _FIRST_NEGATIVES)
    kept = is_sure | (rng.random(len(pairs)) < _LATER_SHARE)
    kept &= is_right | (links.is_new(pairs) & links.is_possible(pairs))
    kept &= np.isin(found.queries, found.queries[is_right])
    table, weights = answers.table(found[kept], names), np.where(is_sure, 1, 1 / _LATER_SHARE)
    return Candidates(table, is_right[kept], weights[kept], queries[found.queries[kept], 0])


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

    @property
    def traits(self) -> Traits:
        return replace(_FOLLOWS_RULES, time_share=0.4)

    def estimate_memory(self, data: Data, outputs: int) -> int:
        return 2000 * min(data.adjacency.nnz, 2 * _MOST_FOR_TREES)

    def _parted(self, supervision: LinkSupervision, seed: int) -> list[Array]:
        """Return the queries for the trees, and those for the rules."""
        sides = _known_queries(supervision, seed)
        count = min(int(_SHARE_FOR_TREES * len(sides[0])), _MOST_FOR_TREES)
        return [np.vstack([own[part] for own in sides]) for part in np.s_[:count, count:]]

    def plan(self, data: Data, supervision: LinkSupervision, seed: int, runtime: Runtime) -> Bundle:
        if supervision.start:
            return Bundle({})
        facts = Facts(supervision.links)
        is_sparse = len(facts.steps.ways) < _SPARSE_DEGREE * facts.nodes
        length, queries = self.length or (5 if is_sparse else 3), self._parted(supervision, seed)[1]
        return Bundle(grouped("rules", facts.mined(queries, length, self.rules, runtime)._asdict()))

    def training_pairs(
        self, data: Data, supervision: LinkSupervision, plan: Bundle, seed: int, runtime: Runtime
    ) -> Iterator[Candidates]:
        links, advance = supervision.links, runtime.pace()
        every, names = self._parted(supervision, seed)[0], Names(plan.arrays, "rules", is_new=True)
        # They are hidden many at a time. One alone would be the only node with a lower degree.
        facts, size = every[: len(every) // 2], int(_HIDDEN * len(links.records)) + 1
        for first in range(0, len(facts), size):
            hidden = Pairs((own := facts[first : first + size])[:, [0, 2]], own[:, 1] // 2)
            is_hidden = np.isin(links.codes(links.records), links.codes(hidden))
            is_hidden |= np.isin(_ends(links.records, links), _ends(hidden[own[:, 3] > 0], links))
            answers = RuleAnswers(links[~is_hidden], Rules.of(plan.group("rules")), self.candidates)
            asked = np.vstack([as_queries(hidden, side)[:, 1::-1] for side in (0, 1)])
            asked = np.unique(asked, axis=0)[:, ::-1]
            parts = np.array_split(asked, len(asked) // _QUERIES_AT_ONCE + 1)
            work = partial(_examples, answers, hidden, links, names)
            yield from in_threads(work, parts, runtime.threads)
            advance((first + size) / len(facts) / 2)

    def predictor(self, data: Data, step: Bundle, supervision: Supervision) -> Predictor:
        answers = RuleAnswers(links_of(supervision), Rules.of(step.group("rules")), self.candidates)
        names = Names(step.arrays, "rules")
        predict = tree_predictor(step.arrays["trees"], floor=_HOPELESS)

        def score(found: Found) -> Array:
            return predict(answers.table(found, names))

        return by_relation(answers.links, lambda relation: RuleScores(answers, relation, score))


METHODS = (
    Inverses(name="inverses", summary="The reverse of a known fact, or its duplicate"),
    RuleTrees(
        rounds=400,
        lr=0.08,
        leaves=31,
        min_leaf=100,
        column_share=0.5,
        bins=255,
        name="rule-trees",
        summary="Boosted trees on the path rules that lead to each candidate",
        citation="Meilicke et al. 2019; Lao and Cohen 2010",
    ),
)
