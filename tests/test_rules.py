"""Path rules of knowledge graphs, against planted ones and against ranking by hand."""

import numpy as np
import polars as pl
import pytest
from planted_links import workplaces

import seesaw

QUICK = {"links": True, "seeds": 1, "threads": 1}
NAMES = ["source", "relation", "target"]


def families(count=600):
    """A grandparent is a parent's parent, a marriage goes both ways, and `knows` is noise."""
    rng = np.random.default_rng(0)
    parents = rng.permutation(count)
    facts = [(p, "parent", parents[p]) for p in range(count)]
    facts += [(p, "grandparent", parents[parents[p]]) for p in range(count)]
    facts += [(p, "spouse", p ^ 1) for p in range(count)]
    facts += [(p, "knows", other) for p, other in enumerate(rng.permutation(count))]
    rows = [(f"p{a}", name, f"p{b}") for a, name, b in facts if a != b]
    parts = rng.choice(["train", "valid", "test"], len(rows), p=[0.88, 0.06, 0.06])
    return pl.DataFrame(rows, NAMES, orient="row").with_columns(split=parts)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    for (part,), own in families().group_by("split"):
        own.drop("split").write_csv(folder / f"{part}.txt", separator="\t", include_header=False)
    return folder


def ranks_of(model, facts):
    """Return the filtered rank of each test fact's target, from the scores of all pairs."""
    test, nodes = facts.filter(split="test"), facts["source"].unique().to_frame("target")
    asked = test.select("source", "relation").unique().join(nodes, how="cross")
    asked = asked.with_columns(model.predict(pairs=asked)["score"])
    rivals = asked.join(facts, NAMES, "anti")
    both = test.join(asked, NAMES).join(rivals, ["source", "relation"])
    return both.group_by(NAMES).agg(rank=1 + (pl.col("score_right") >= pl.col("score")).sum())


@pytest.mark.parametrize(
    ("method", "found"),
    [
        ("inverses", {"spouse"}),
        ("rule-trees:rounds=30", {"spouse", "grandparent", "parent"}),
        ("rule-trees:rounds=30:dim=8", {"spouse", "grandparent", "parent"}),
    ],
)
def test_the_planted_rules_are_found_and_no_others(folder, method, found):
    result = seesaw.compare(seesaw.read(folder), methods=method, train_only=True, **QUICK)
    ranks = ranks_of(result.model, families()).group_by("relation").agg((1 / pl.col("rank")).mean())
    for relation, score in ranks.rows():
        assert score > 0.6 if relation in found else score < 0.15


def test_a_file_of_facts_is_scored_as_it_stands(folder):
    model = seesaw.compare(seesaw.read(folder), methods="inverses", **QUICK).model
    named = families().filter(split="test").drop("split")
    found = model.predict(pairs=folder / "test.txt")
    assert found["score"].equals(model.predict(pairs=named)["score"])


def test_the_rival_is_the_reverse_of_a_known_fact(folder):
    methods = ["rule-trees:rounds=30", "inverses", "popularity"]
    result = seesaw.compare(seesaw.read(folder), methods=methods, **QUICK)
    assert "inverses" in result.summary["headline"]["quality"]


def test_a_reason_names_the_rule_and_a_true_path():
    facts = workplaces()
    firm, town = (
        facts.filter(source="person0", type=n)["target"][0] for n in ("works_at", "lives_in")
    )
    known = facts.filter((pl.col("source") != "person0") | (pl.col("type") != "lives_in"))
    model = seesaw.compare(
        seesaw.read(known, edge_type="type"), methods="rule-trees", **QUICK
    ).model
    words = " ".join(str(model.explain("person0", relation="lives_in").summary).split())
    assert "works_at, then based_in" in words
    assert f"person0 works_at {firm}, {firm} based_in {town}" in words
