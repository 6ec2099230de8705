"""Write docs/methods.md from the catalogue: python docs/generate.py"""

from pathlib import Path

from seesaw.method.catalogue import METHODS, describe

PAGE = Path(__file__).with_name("methods.md")
TEXT = """# Methods

`compare` chooses among these methods by itself, and `--methods` names the ones that you want.
`seesaw methods` also says which inputs each one reads. A † marks those that cannot serve new nodes
without further training.

{catalogue}

A method that learns without labels only makes vectors. To predict from them, Seesaw freezes them
and trains an MLP with one hidden layer of 256 units. `mlp`, `gcn` and `sage` are the same network
apart from its aggregation, so any difference between them is due to the graph.

The default settings were chosen on validation data. Edge weights count everywhere, with two
exceptions. The link heuristics count paths without them, and the history of events takes its
amounts from `--edge-attribute`.

## Changing a method

Write a setting after the method's name, as `NAME:KEY=VALUE`. `embed` also takes `--set KEY=VALUE`.

```sh
seesaw embed edges.csv --method node2vec --dim 32 --set q=2 -o vectors.npz
seesaw compare edges.csv --nodes nodes.csv --label topic --methods gcn:layers=3,fastrp -o out
```

| Write | To get |
| --- | --- |
| `gcn:aggregation=none` | any GNN without aggregation |
| `deepwalk:aggregation=mean` | DeepWalk with a mean aggregator, in training and inference |
| `deepwalk:rank=8` | vectors of rank 8 at most, also for `node2vec` or any network |
| `deepwalk+grace` | two methods' vectors side by side |
| `appnp:objective=walk` | another loss; also `supervised`, `margin`, `grace`, `barlow`, `bgrl` |
| `sage:batching=saint` | sampled batches: `neighbours` or `saint` |
| `gat:relations=true` | weights for [each type of edge](types-and-time.md), as in `rgcn` |
| `sage:balance=0.5` | more weight for rare classes; 1 makes all classes equal |
| `graph-trees:directed=true` | with `--directed`, outgoing and incoming neighbours apart |
| `gcn:smooth=true` | Correct and Smooth on top |
| `gcn:tuned=true` | a [tuned encoder](fine-tuning.md) among its attributes |
| `gcn:preset=paper` | the paper's architecture, where ours differs |

[The reference](api.md#settings-of-the-methods) lists the settings of each method.
"""


def _row(name: str) -> str:
    facts = describe(METHODS[name])
    predicts = [kind for kind in ("nodes", "edges", "links", "tables") if facts[f"for_{kind}"]]
    mark = "" if facts["inductive"] else "†"
    source = f" ({facts['citation']})" if facts["citation"] else ""
    return f"| `{name}`{mark} | {facts['summary']}{source} | {', '.join(predicts)} |"


def _catalogue() -> str:
    families: dict[str, list[str]] = {}
    for name, method in METHODS.items():
        families.setdefault(method.family, []).append(_row(name))
    return "\n\n".join(
        "\n".join([f"| Family `{family}` | What it is | Predicts |", "|---" * 3 + "|", *rows])
        for family, rows in families.items()
    )


def render() -> str:
    return TEXT.format(catalogue=_catalogue())


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
