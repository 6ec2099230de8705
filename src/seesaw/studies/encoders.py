"""GraNet's experiments: encoder against model (Tables 2 to 4), and fine-tuning (Table 5)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from seesaw.arrays import Array
from seesaw.engine.setup import Needs
from seesaw.errors import SeesawError, message_of
from seesaw.features.content import DEFAULT_TEXT_BACKBONE, Encoders, is_trainable, raw_columns
from seesaw.method.base import Method
from seesaw.method.catalogue import resolve
from seesaw.method.tuned import tuning_of
from seesaw.notes import Message, Note
from seesaw.studies.findings import Finding, Gap, all_of, gap, gap_over_splits, untested
from seesaw.studies.lab import Arm, Lab, Outcome

SAMPLED_SAGE = "sage:batching=saint,sage:batching=neighbours"
_TUNED = ("finetune", "granet:preset=paper", "granet:edge_epochs=0", "granet-inside", "granet")
_TEXT_STYLES = ("bow", "bpe", "roberta-encoded", "roberta")


@dataclass(frozen=True)
class _Column:
    """One encoder's column of the paper's tables."""

    encoder: str
    baseline: Outcome  # the graph-free model
    others: list[Outcome]


def encoders(lab: Lab, methods: dict[str, Method], names: Sequence[str] = ()) -> list[Finding]:
    matters = "GraNet's claim that the encoder matters more than the GNN"
    reorders = "GraNet's claim that the best GNN depends on the encoder"
    unsure = "GraNet's claim that GNNs do not always beat a graph-free model"
    is_image = _is_image(lab)
    names = names or (("resnet18", "resnet50", "vgg16") if is_image else _TEXT_STYLES)
    columns = list(_run(lab, dict.fromkeys(names, methods), is_image))
    gaps = [_gap(lab, other, column.baseline) for column in columns for other in column.others]
    if not gaps:
        return [untested(unsure, "a GNN")]
    beaten = sum(each.is_positive == "holds" for each in gaps)
    evidence = f"{beaten} of {len(gaps)} pairs of encoder and GNN are clearly above theirs"
    findings = [Finding(unsure, "holds" if beaten < len(gaps) else "does not hold", evidence)]
    full = [
        column for column in columns if len(column.others) == max(len(c.others) for c in columns)
    ]
    if len(full) < 2 or len(full[0].others) < 2:
        return [untested(matters, "two encoders and two GNNs"), *findings]

    scores = np.array([[other.score for other in column.others] for column in full])
    shares = variation_shares(scores)
    for source, share in shares.items():
        lab.record(
            Arm("all", full[0].baseline.arm.method), lab.seeds[0], f"variation_{source}", share
        )
    evidence = (
        f"of the variation among the GNNs' scores, {shares['encoder']:.0%} is the encoder's, "
        f"{shares['model']:.0%} the model's and {shares['interaction']:.0%} their interaction"
    )
    best, overall = scores.argmax(axis=1), scores.mean(axis=0).argmax()
    leads = [_gap(lab, c.others[b], c.others[overall]) for c, b in zip(full, best, strict=True)]
    winners = ", ".join(
        f"{c.others[b].arm.name} on {c.encoder}" for c, b in zip(full, best, strict=True)
    )
    is_clear = any(lead.is_positive == "holds" for lead in leads)
    return [
        Finding(
            matters, "holds" if shares["encoder"] > shares["model"] else "does not hold", evidence
        ),
        Finding(
            reorders,
            "holds" if is_clear else "is not settled" if len(set(best)) > 1 else "does not hold",
            f"the best are {winners}",
        ),
        *findings,
    ]


def variation_shares(scores: Array) -> dict[str, float]:
    """Split the variance of an encoders x models table by a two-way analysis."""
    total = scores.var() or 1.0
    encoder, model = (float(scores.mean(axis=axis).var() / total) for axis in (1, 0))
    return {"encoder": encoder, "model": model, "interaction": max(1 - encoder - model, 0.0)}


def granet(lab: Lab, methods: dict[str, Method], names: Sequence[str] = ()) -> list[Finding]:
    """`methods` are the frozen GNNs, and any that fine-tune take the place of the usual ones.

    An encoder with no backbone gets `granet-mlp`.
    """
    is_image = _is_image(lab)
    names = names or (("resnet18", "resnet50") if is_image else (DEFAULT_TEXT_BACKBONE, "bow"))
    named = {name: method for name, method in methods.items() if method.traits.fine_tunes}
    methods = {name: method for name, method in methods.items() if name not in named}
    # Every row reads the same part of each text, so granet does without its TF-IDF.
    alike = {"words": False, "tune_seed": lab.seeds[0]}
    tuned = {
        name: method.with_settings(alike)
        for name, method in (named or {name: resolve(name) for name in _TUNED}).items()
    }
    scratch, first = {"granet-mlp": resolve("granet-mlp")}, {"mlp": resolve("mlp")}
    plans = {name: first | methods | (tuned if is_trainable(name) else scratch) for name in names}
    findings: list[Finding] = []
    for column in _run(lab, plans, is_image):
        rows = {outcome.arm.name: outcome for outcome in (column.baseline, *column.others)}
        frozen = (rows[name] for name in methods if name in rows)
        gnns = (o for o in frozen if o.arm.method.traits.reads_edges)
        gnn = max(gnns, key=lambda outcome: outcome.val, default=None)
        connected = [
            rows[name]
            for name in (*tuned, *scratch)
            if name in rows and rows[name].arm.method.traits.reads_edges
        ]
        rivals = [outcome for outcome in rows.values() if not outcome.arm.method.traits.reads_edges]
        findings += _beats_rivals(lab, column.encoder, connected, [*rivals, *filter(None, [gnn])])
        findings += _joint_gains(lab, column.encoder, connected)
        alone = (outcome for outcome in rivals if outcome.arm.method.traits.fine_tunes)
        ladder = [rows.get("mlp"), next(alone, None), gnn, rows.get("granet")]
        if all(ladder):
            findings.append(_ordering(lab, column.encoder, list(filter(None, ladder))))
    return findings


def _beats_rivals(
    lab: Lab, encoder: str, connected: list[Outcome], rivals: list[Outcome]
) -> Iterator[Finding]:
    claim = f"GraNet's Table 5 on {encoder} (connecting a network beats the alternatives)"
    if not connected:
        yield untested(claim, "a GraNet that runs")
    for ours in connected:
        gaps = {rival.arm.name: _gap(lab, ours, rival) for rival in rivals}
        against = ", ".join(f"{lead} against {method}" for method, lead in gaps.items())
        evidence = f"{ours.arm.name} scores {ours.score:.1%}, which is {against}"
        yield Finding(claim, all_of(*(lead.is_positive for lead in gaps.values())), evidence)


def _joint_gains(lab: Lab, encoder: str, connected: list[Outcome]) -> Iterator[Finding]:
    """Set each method against itself without its joint stage, whose steps are in the cache."""
    claim = f"GraNet's joint stage on {encoder} (tuning through the graph gains)"
    for ours in connected:
        tuning = tuning_of(ours.arm.method)
        if tuning and (switch := tuning.stage_switches.get("joint")):
            method = ours.arm.method.with_settings(switch)
            (twin,) = lab.run(
                [replace(ours.arm, name=f"{ours.arm.name}:joint=false", method=method)]
            )
            lead = _gap(lab, ours, twin)
            yield Finding(claim, lead.is_positive, f"{ours.arm.name} gains {lead}")


def _ordering(lab: Lab, encoder: str, ladder: list[Outcome]) -> Finding:
    claim = f"GraNet's ordering on {encoder} (frozen, fine-tuned, frozen with a GNN, GraNet)"
    steps = {
        f"from {lower.arm.name} to {upper.arm.name}": _gap(lab, upper, lower)
        for lower, upper in pairwise(ladder)
    }
    evidence = ", ".join(f"{lead} {step}" for step, lead in steps.items())
    return Finding(claim, all_of(*(lead.is_positive for lead in steps.values())), evidence)


def _is_image(lab: Lab) -> bool:
    columns = raw_columns(lab.setup.examples.entities, lab.setup.leave_out)
    if not columns or lab.task.examples.predicts not in resolve("finetune").traits.predicts:
        raise SeesawError(
            Message(
                "This study predicts labels from raw text or images. Give a `label`, and name the "
                "column with `text` or `image`."
            )
        )
    return lab.setup.graph.roles[columns[0]] == "image"


def _run(lab: Lab, plans: dict[str, dict[str, Method]], is_image: bool) -> Iterator[_Column]:
    """As in the paper, the baseline is an MLP for text and the fine-tuned network for images.

    While a column is read, the lab is set up for its encoder.
    """
    lab.redraw_splits()
    baseline, has_run = "finetune" if is_image else "mlp", False
    briefly = {"blocks": 1, "tune_epochs": 1} if is_image else {}
    for name, listed in plans.items():
        own = next((key for key in listed if key.partition(":")[0] == baseline), baseline)
        methods = {own: resolve(baseline, "paper").with_settings(briefly)} | listed
        arms = [Arm(*item, columns={"encoder": name}) for item in methods.items()]
        chosen = Encoders(image=name) if is_image else Encoders(text=name)
        try:
            lab.setup = lab.setup.encoded_for(Needs(list(methods.values()), chosen, lab.runtime))
        except SeesawError as error:
            lab.record(arms[0], lab.seeds[0], "failed", 1)
            facts = {"name": name, "reason": message_of(error)}
            lab.note(Note.warning("encoder-left-out", "{name} was left out. {reason}", **facts))
            continue
        lab.notes += [note for note in lab.setup.notes if note not in lab.notes]
        first, *others = lab.run(arms)
        if first.arm.name != own:
            continue
        for outcome in (first, *others):
            for seed, change in zip(
                lab.seeds, (outcome.correct - first.correct).mean(axis=1), strict=True
            ):
                lab.record(outcome.arm, seed, "gain_over_graph_free", change)
        has_run = True
        yield _Column(name, first, others)
    if not has_run:
        raise SeesawError(Message("No encoder could run. {reason}", reason=lab.notes[-1]))


def _gap(lab: Lab, first: Outcome, second: Outcome) -> Gap:
    if lab.redrawn:
        return gap_over_splits(first.correct, second.correct, lab.held_out)
    return gap(first.correct, second.correct)
