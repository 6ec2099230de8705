"""The rules that speak for a fact, each with a path that it followed."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import cast

import numpy as np

from seesaw.arrays import Array
from seesaw.explain.causes import Cause
from seesaw.explain.pieces import LinkPiece, Piece
from seesaw.features.links.known import SOURCE, Pairs
from seesaw.features.links.rules import NO_WAY, Facts, Rules, as_queries
from seesaw.model.serving import Serving
from seesaw.tasks.links.targets import LinkTarget

_MOST_RULES = 3


def rule_causes(whole: Piece, serving: Serving) -> list[Cause]:
    """Return the surest rules of the weightiest member that follows any."""
    members = sorted(serving.blend.predicting, key=lambda member: -member.weight)
    found = (step.group("rules") for m in members for step in m.seeds[0].weights.values())
    if not (isinstance(whole, LinkPiece) and (arrays := next(filter(None, found), None))):
        return []
    return list(islice(_causes(whole, Rules.of(arrays), serving), _MOST_RULES))


def _causes(whole: LinkPiece, rules: Rules, serving: Serving) -> Iterator[Cause]:
    facts, (query,) = Facts(whole.supervision.links), as_queries(Pairs.of(whole.examples), SOURCE)
    names = cast(LinkTarget, serving.model.target).relations or [""]
    for rule in facts.fired(rules, query):
        ways = rules.paths[rule, 1:][rules.paths[rule, 1:] != NO_WAY]
        if not (path := facts.path(ways, int(query[0]), int(query[2]))):
            continue
        steps, words = [], []
        for way, ends in zip(ways.tolist(), pairwise(path), strict=True):
            name, (source, target) = names[way // 2] or "to", ends[:: -1 if way % 2 else 1]
            steps.append(f"{name} backward" if way % 2 else name)
            words.append(f"{serving.ids[source]} {name} {serving.ids[target]}")
        detail = f"{', '.join(words)} (right for {rules.confidences[rule, 0]:.0%} of its answers)"
        yield Cause("rule", ", then ".join(steps), detail, [partial(_without, np.array(path))])


def _without(path: Array, piece: Piece) -> Piece:
    steps = np.sort(np.column_stack([path[:-1], path[1:]]), axis=1)
    return piece.without((np.sort(piece.ends, axis=1)[:, None] == steps).all(axis=2).any(axis=1))
