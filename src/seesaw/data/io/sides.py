"""Telling whether the two ends of an edge list are one kind of node, or two that share numbers."""

import re

import numpy as np

from seesaw.data.io.ends import named_ends
from seesaw.data.io.numbering import Numbered
from seesaw.data.io.table import RawTable
from seesaw.data.names import has_word, is_key_name, stem, words_of

_THINGS = re.compile(
    r"(user|customer|client|member|author|reader|viewer|student|patient|player|employee|person|"
    r"buyer|card|account|household|visitor|session|actor|reviewer|developer|worker|donor|drug|"
    r"item|movy|film|product|book|paper|song|track|artist|album|game|video|article|story|recipe|"
    r"joke|anime|app|ad|job|course|question|post|page|tag|topic|group|category|brand|sku|asin|isbn|"
    r"shop|store|merchant|terminal|vendor|business|restaurant|venue|hotel|location|device|order|"
    r"basket|invoice|company|project|repo|skill|disease|club|team|event|"
    r"content|comment|community|coupon|collection|city|country|consumer|doctor|gene|playlist)(id)?"
)
# These name the part that a node plays in an edge, so the other end may well be of its kind.
_PARTS = re.compile(
    r"(source|target|src|dst|dest|orig|origin|from|to|start|end|head|tail|left|right|first|second|"
    r"other|node|vertex|column|col|parent|child|friend|neighbou?r|peer|partner|contact|related|"
    r"similar|also|next|prev|previou|manager|boss|mentor|payer|payee|caller|callee|rater|ratee|"
    r"lender|borrower|winner|loser|home|away|prey|predator|beneficiary|counterparty|ego|alter|"
    r"(follow|send|receiv|recipient|trust|cit[eia]|refer|mention|repl|retweet|invit)\w*|"
    r"co|co(author|work|star|llab)\w*)\d*(id)?"
)
_LEAST_EXPECTED = 5  # links of an id to itself, whose absence then shows that the ids are one kind


class TwoKindsError(Exception):
    """The ends are two kinds of node, so the list must be read again as a bipartite graph."""


def require_one_kind(table: RawTable, source: str, target: str, numbered: Numbered) -> None:
    """Raise unless an id that stands at both ends of a list can be taken for one node."""
    spaces = [re.findall(r"_ID\((.*)\)$", name) for name in (source, target)]
    is_stated = re.match(r"% ?bip\b", table.preamble) or (all(spaces) and spaces[0] != spaces[1])
    if not (is_stated or _name_two_things(source, target)):
        return
    outs, ins = (np.bincount(side, minlength=len(numbered.ids)) for side in numbered.ends.T)
    if not len(shared := numbered.ids.filter((outs > 0) & (ins > 0))):
        return
    if is_stated:
        raise TwoKindsError(source, target)
    # Words do not meet by chance. Numbers of two kinds do, as user 7 does with film 7.
    loops, expected = np.sum(np.equal(*numbered.ends.T)), outs @ ins / len(numbered.ends)
    things = [has_word(name, _THINGS) for name in (source, target)]
    are_words = 2 * shared.str.contains(r"^\d+(\.0+)?$").sum() <= len(shared)
    if are_words and (not all(things) or 2 * len(shared) > len(numbered.ids)):
        return
    lacks_loops = not loops and expected >= _LEAST_EXPECTED
    if not all(things) and (lacks_loops or loops > 3 * expected + _LEAST_EXPECTED):
        return
    are_keys = (
        is_thing or is_key_name(n) for is_thing, n in zip(things, (source, target), strict=True)
    )
    if all(are_keys) and not lacks_loops:
        raise TwoKindsError(source, target)
    if any(things) or loops > 2:
        raise table.error(
            "{source!r} and {target!r} in {file} share numbers, such as {id}. If those are two "
            "kinds of thing, add `bipartite=True`. If they are the same, add `bipartite=False`.",
            source=source,
            target=target,
            id=shared[0],
        )


def _name_two_things(source: str, target: str) -> bool:
    stems = [re.sub(r"\d+$", "", stem(name)) for name in (source, target)]
    # The last word says what the thing is, as in debit_account and credit_account.
    heads = [words_of(name)[: -1 if is_key_name(name) else None][-1:] for name in (source, target)]
    is_alike = heads[0] == heads[1] or stems[0][:-1] == stems[1][:-1] or not all(stems)
    if not all(has_word(head[0], _THINGS) for head in heads if head):
        is_alike |= stems[0] in stems[1] or stems[1] in stems[0]
    is_part = any(has_word(n, _PARTS) and not _THINGS.fullmatch(stem(n)) for n in (source, target))
    return not (is_alike or is_part or named_ends([source, target]))
