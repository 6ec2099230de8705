"""Write docs/methods.md from the catalogue: python docs/generate.py"""

from pathlib import Path

from seesaw.method.catalogue import METHODS, describe

PAGE = Path(__file__).with_name("methods.md")
TEXT = """# Methods

`seesaw methods` lists these. **New** marks those that serve new nodes with no further training.

| Method | Family | What it is | Uses | Predicts | New | Source |
| --- | --- | --- | --- | --- | --- | --- |
{catalogue}

Self-supervised vectors are frozen and given to an MLP with one hidden layer of 256. `mlp`, `gcn`
and `sage` share one network, so a difference between them is the graph's doing. Defaults were
chosen on validation data. Edge weights count everywhere but in the link heuristics' paths and in
the history of events, which reads amounts from `--edge-attribute`.

## Changing a method

```sh
seesaw embed edges.csv --method node2vec --dim 32 --set q=2 -o vectors.npz
seesaw compare edges.csv --nodes nodes.csv --label topic --methods gcn:layers=3,deepwalk+gbt -o out
```

| Write | For |
| --- | --- |
| `gcn:aggregation=none` | any GNN without aggregation |
| `deepwalk:aggregation=mean` | DeepWalk with a mean aggregator, in training and inference |
| `deepwalk:rank=8` | the rank bound Z = CF, on `deepwalk`, `node2vec` or any network |
| `deepwalk+grace` | two methods' vectors side by side |
| `appnp:objective=walk` | or `supervised`, `margin`, `grace`, `barlow`, `bgrl` |
| `sage:batching=saint` | sampled batches: `neighbours` or `saint` |
| `gat:relations=true` | weights for [each type of edge](types-and-time.md), as in `rgcn` |
| `sage:balance=0.5` | more weight for rare classes; 1 makes all classes equal |
| `graph-trees:directed=true` | with `--directed`, outgoing and incoming neighbours apart |
| `gcn:smooth=true` | Correct and Smooth on top |
| `gcn:tuned=true` | a [tuned encoder](text-and-images.md#fine-tuning) among its attributes |
| `gcn:preset=paper` | the paper's architecture, where ours differs |

## Settings

Every network has {shared}.

| Method | Its other settings |
| --- | --- |
{settings}

Each method's file in `src/seesaw/method`, and `src/seesaw/nn/settings.py` for networks, has the
range of each setting and explains the less obvious.
"""


def _row(name: str) -> str:
    facts = describe(METHODS[name])
    uses = [
        use for use in ("edges", "direction", "attributes", "labels", "types", "time") if facts[use]
    ]
    predicts = [kind for kind in ("nodes", "edges", "links", "tables") if facts[f"for_{kind}"]]
    cells = facts["family"], facts["summary"], ", ".join(uses), ", ".join(predicts)
    return (
        f"| `{name}` | {' | '.join(cells)} | {'yes' * facts['inductive']} | {facts['citation']} |"
    )


def _quoted(names) -> str:
    return ", ".join(f"`{name}`" for name in names)


def render() -> str:
    settings = {name: method.setting_names for name, method in METHODS.items()}
    shared = [key for key in settings["gcn"] if key in settings["grace"]]
    by_settings: dict[str, list[str]] = {}
    for name, keys in settings.items():
        if own := [key for key in keys if key not in shared or "layers" not in keys]:
            by_settings.setdefault(_quoted(own), []).append(name)
    return TEXT.format(
        catalogue="\n".join(map(_row, METHODS)),
        shared=_quoted(shared),
        settings="\n".join(f"| {_quoted(names)} | {keys} |" for keys, names in by_settings.items()),
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
