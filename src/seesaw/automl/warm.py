"""Starting from an earlier model: its methods, its walks' vectors, and its space of vectors."""

from dataclasses import replace

import numpy as np

from seesaw.arrays import Array
from seesaw.errors import SeesawError
from seesaw.method.base import Method
from seesaw.model.alignment import LEAST_SHARED, EarlierVectors
from seesaw.model.saved import SavedModel
from seesaw.notes import Message, Note
from seesaw.tasks.decisions import DecisionPolicy
from seesaw.tasks.target import Target

_STRANGERS = Note.warning(
    "not-aligned",
    "hardly any of these nodes were in the earlier model, so the new vectors are not aligned with "
    "its vectors.",
)


def earlier_methods(earlier: SavedModel, target: Target) -> dict[str, Method]:
    """Return the members of the earlier model, with the settings that its search found."""
    old = earlier.target
    if (old.level, old.label is None) != (target.level, target.label is None):
        template = (
            "The earlier model predicts {what}. Ask the same of it, or leave out `warm_start`."
        )
        what = f"a label of {old.level}" if old.label else "links"
        raise SeesawError(Message(template, what=what))
    blend = earlier.blend
    members = [
        *blend.predicting,
        *([] if blend.embedder is None else [blend.members[blend.embedder]]),
    ]
    return {member.name: member.method for member in members if not member.method.traits.is_own}


def nothing_to_train() -> SeesawError:
    return SeesawError(
        Message(
            "None of the earlier model's methods can run on this graph. Give any of your own in "
            "`own` again, or give a `time` to search for others."
        )
    )


def lost_policy(earlier: Target, policy: DecisionPolicy) -> list[Note]:
    """Warn if the earlier model had a threshold or a coverage, and the new one will not."""
    lost = [Message("`precision`, `recall` or `costs`")] * (
        earlier.threshold is not None and not policy.wants_threshold
    )
    lost += [Message("`coverage`")] * bool(earlier.coverage and not policy.coverage)
    template = "the earlier model was given {what}. Give that again, or the new one does without."
    return [Note.warning("wish-dropped", template, what=what) for what in lost]


def starts(earlier: SavedModel, ids: list[str]) -> tuple[tuple[Method, Array], ...]:
    """Return each step that kept a vector for each node, with those vectors for these nodes."""
    found = []
    for seed in (member.seeds[0] for member in earlier.blend.members):
        for step, weights in zip(seed.method.steps, seed.weights.values(), strict=False):
            if "targets" in weights.arrays:  # only walks can go on from where they were
                own = EarlierVectors(earlier.ids, weights.arrays["vectors"])
                if np.sum(own.rows_for(ids) >= 0) >= max(LEAST_SHARED, len(ids) / 2):
                    found.append((step, own.start_for(ids)))
    return tuple(found)


def aligned(model: SavedModel, earlier: SavedModel) -> tuple[SavedModel, list[Note]]:
    """Return the model with its vectors, and those of any later graph, in the earlier space."""
    if model.target.level == "examples":  # which are not nodes that last
        return model, []
    old = EarlierVectors(earlier.ids, np.asarray(earlier.arrays["vectors"]))
    if np.sum(old.rows_for(model.ids) >= 0) < LEAST_SHARED:
        return model, [_STRANGERS]
    alignment, notes = old.alignment(model.ids, model.arrays["vectors"])
    arrays = {"vectors": alignment.apply(model.arrays["vectors"]), "alignment": alignment.matrix}
    arrays |= {} if alignment.offsets is None else {"offsets": alignment.offsets}
    return replace(model, arrays=model.arrays | arrays), notes
