"""Tiny text and image models with random weights, in folders as a user would have them."""

import json

import numpy as np
import polars as pl
import torch

import seesaw

WIDTH = 16
NODES = 600  # of `worded`
CUES = ["ant", "bee", "cat"]
FILLERS = [f"w{number}" for number in range(60)]


def write_text_model(folder, width=WIDTH):
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["[PAD]", "[UNK]", *CUES, *FILLERS]
    splitter = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "[UNK]"))
    splitter.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, pad_token="[PAD]", unk_token="[UNK]", model_max_length=32
    ).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=width,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=4 * width,
        max_position_embeddings=32,
    )
    torch.manual_seed(0)
    model = transformers.BertModel(config)
    model.embeddings.position_embeddings.weight.data *= 0.1
    model.save_pretrained(folder)
    return str(folder)


def write_image_model(folder):
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = timm.create_model("test_resnet", zero_init_last=False)
    preprocessing = model.pretrained_cfg | {"input_size": [3, 32, 32], "test_input_size": None}
    config = {"architecture": "test_resnet", "pretrained_cfg": preprocessing}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), folder / "model.safetensors")
    return str(folder)


def texts_with(cues, repeats, fillers, rng):
    """Each text holds its cue word `repeats` times, among `fillers` random words."""
    return [
        " ".join(rng.permutation([cue] * repeats + list(rng.choice(FILLERS, fillers))))
        for cue in cues
    ]


def neighbours_tell(pairs=600, seed=0):
    """Nodes in pairs. A node's label is the one cue word in its partner's text."""
    rng, nodes = np.random.default_rng(seed), np.arange(2 * pairs)
    cues = rng.choice(CUES, len(nodes))
    table = {
        "id": nodes,
        "text": texts_with(cues, 1, 11, rng),
        "label": cues[nodes ^ 1],
        "split": rng.choice(["train", "val", "test"], len(nodes), p=[0.6, 0.15, 0.25]),
    }
    edges = pl.DataFrame({"source": nodes[::2], "target": nodes[1::2]})
    return seesaw.read(edges, nodes=pl.DataFrame(table), text="text")


class Convolution(torch.nn.Module):
    """A user's own module, which saved models of format 1 were trained with."""

    def __init__(self, inputs):
        super().__init__()
        self.linear = torch.nn.Linear(inputs, 4)

    def forward(self, x, edge_index):
        own = self.linear(x)
        return own.index_add(0, edge_index[1], own[edge_index[0]] / 4)


def worded(*, edges_follow="label", splits=(0.1, 0.45, 0.45), seed=0):
    """A third of the words belong to each class, and a text is three of its class's words.

    A random encoder does not know which words go together. The edges tell, or else they follow
    groups that have nothing to do with the label, and whose own word is in the text too.
    """
    rng = np.random.default_rng(seed)
    classes, groups = rng.integers(3, size=(2, NODES))
    words = np.array(FILLERS).reshape(3, -1)
    texts = [
        " ".join([*rng.choice(words[c], 3), CUES[g]]) for c, g in zip(classes, groups, strict=True)
    ]
    side = classes if edges_follow == "label" else groups
    pairs = rng.integers(NODES, size=(6 * NODES, 2))
    pairs = pairs[(side[pairs[:, 0]] == side[pairs[:, 1]]) & (pairs[:, 0] != pairs[:, 1])]
    table = {
        "id": np.arange(NODES),
        "text": texts,
        "label": np.array(["a", "b", "c"])[classes],
        "split": rng.choice(["train", "val", "test"], NODES, p=splits),
    }
    edges = pl.DataFrame(pairs, schema=["source", "target"])
    return seesaw.read(edges, nodes=pl.DataFrame(table), text="text")


def without_labels(graph):
    nodes = graph.nodes.select(pl.Series("id", graph.ids), "text")
    sources, targets = (np.array(graph.ids)[ends] for ends in graph.adjacency.nonzero())
    return seesaw.read(
        pl.DataFrame({"source": sources, "target": targets}), nodes=nodes, text="text"
    )
