"""Text models that run in integers, and adapters that learn in place of their weights."""

import numpy as np
import pytest
import torch
from backbones import without_labels, worded, write_text_model
from test_pretrained import encoded_or_skip, texts

import seesaw
from seesaw.features.pretrained.encoded import Encoded, write_copy
from seesaw.features.pretrained.integers import IntegerProduct, has_integer_products
from seesaw.features.pretrained.text import TextBackbone
from seesaw.runtime import Runtime

in_integers = pytest.mark.skipif(not has_integer_products("cpu"), reason="needs x86 with AVX2")
TITLES = [
    "Owls of northern Europe",
    "A history of the potato",
    "Cheap flights to Lisbon",
    "Why bridges sway in the wind, and what engineers do about it",
    "Bread",
    "",
]


@pytest.fixture(scope="module")
def wide_model(tmp_path_factory):
    return write_text_model(tmp_path_factory.mktemp("wide"), width=128)


@in_integers
def test_whole_numbers_are_multiplied_exactly_at_the_ends_of_their_range():
    generator = torch.Generator().manual_seed(0)
    weight = 64.0 * (2 * torch.randint(2, (24, 128), generator=generator) - 1)
    rows = torch.randint(-100, 156, (37, 128), generator=generator).float()
    weight[0], rows[0], rows[:, 0], rows[:, 1], bias = 64, 155, -100, 155, torch.arange(24.0)
    assert torch.equal(IntegerProduct(weight, bias)(rows), rows @ weight.T + bias)


@in_integers
def test_a_row_of_one_value_and_a_weight_of_zeros_stay_finite():
    weight = torch.cat([torch.zeros(1, 8), torch.ones(1, 8)])
    found = IntegerProduct(weight)(torch.tensor([[0.0] * 8, [3.0] * 8]))
    np.testing.assert_allclose(found, [[0, 0], [0, 24]], atol=1e-5)


@in_integers
def test_integers_keep_a_real_models_vectors_and_need_no_other_text(cache):
    encoded = encoded_or_skip(texts(TITLES), "minilm")
    assert encoded.backbone.is_in_integers
    ours, exact = encoded.frozen(), encoded_or_skip(texts(TITLES), "minilm@float32").frozen()
    assert 0.99 < torch.cosine_similarity(torch.tensor(ours), torch.tensor(exact)).min() < 0.99999
    alone = [encoded.present(np.array([row]))[0] for row in range(len(TITLES))]
    assert np.array_equal(alone, ours)
    on_two = Encoded(texts(TITLES), "minilm", Runtime(2)).present(np.arange(len(TITLES)))
    assert np.array_equal(on_two, ours)


@in_integers
def test_a_copy_runs_as_its_original_did_and_one_without_the_mark_in_floats(tmp_path):
    original = encoded_or_skip(texts(TITLES), "minilm").backbone
    original.save(tmp_path)
    exact = TextBackbone("minilm@float32", "cpu")
    inputs = original.prepare(TITLES[:3])
    assert torch.equal(
        TextBackbone("minilm", "cpu", str(tmp_path)).run(inputs), original.run(inputs)
    )
    (tmp_path / "integers").unlink()
    assert torch.equal(TextBackbone("minilm", "cpu", str(tmp_path)).run(inputs), exact.run(inputs))


@in_integers
@pytest.mark.parametrize("ran_on_cpu", [True, False])
def test_a_model_that_ran_on_a_gpu_is_served_in_floats(ran_on_cpu, tmp_path):
    encoded_or_skip(texts(TITLES), "minilm@float32")
    write_copy("minilm", "text", tmp_path, ran_on_cpu=ran_on_cpu)
    served = Encoded(texts(TITLES), "minilm", Runtime(1, encoders=tmp_path))
    assert served.backbone.is_in_integers == ran_on_cpu


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_piece_is_small_however_the_lengths_are_spread(wide_model, device):
    backbone, sizes = TextBackbone(wide_model, "cpu"), np.repeat([8, 9, 512], [20_000, 50, 400])
    backbone.device = device
    pieces = backbone.pieces(sizes)
    assert sorted(np.concatenate(pieces)) == list(range(len(sizes)))
    assert max(len(piece) * sizes[piece].max() for piece in pieces) < 7000


@in_integers
def test_a_model_that_integers_would_move_far_stays_in_floats(monkeypatch):
    monkeypatch.setattr("seesaw.features.pretrained.integers._MOST_WEIGHT", 1)
    encoded_or_skip(texts(TITLES), "minilm@float32")
    rough, exact = TextBackbone("minilm", "cpu"), TextBackbone("minilm@float32", "cpu")
    assert torch.equal(rough.run(rough.prepare(TITLES)), exact.run(exact.prepare(TITLES)))


@in_integers
def test_the_gradients_of_adapters_in_integers_point_as_those_in_floats():
    def gradient(name):
        backbone = encoded_or_skip(texts(TITLES), name).backbone
        torch.manual_seed(0)
        adapters, vectors = backbone.learning(6, 8), backbone.run(backbone.prepare(TITLES[:3]))
        (vectors * torch.randn(vectors.shape)).sum().backward()
        return torch.cat([adapter.up.grad.flatten() for adapter in adapters])

    assert torch.cosine_similarity(gradient("minilm"), gradient("minilm@float32"), dim=0) > 0.98


def test_merged_adapters_give_what_the_adapted_model_gave(wide_model):
    backbone = TextBackbone(f"{wide_model}@float32", "cpu")
    inputs = backbone.prepare(["w1 w2 ant", "w3 bee"])
    before, adapters = backbone.run(inputs), backbone.learning(2, 4)
    assert torch.equal(backbone.run(inputs), before)
    for adapter in adapters:
        torch.nn.init.normal_(adapter.up, std=0.01)
    adapted, learned = backbone.run(inputs).detach(), backbone.learned()
    assert {name.split(".")[2] for name in learned} == {"1", "2"}
    backbone.load(learned)
    assert (adapted - before).norm() > 0.1
    np.testing.assert_allclose(backbone.run(inputs), adapted, atol=1e-4)


def test_a_wide_model_learns_the_edges_through_adapters(wide_model):
    graph = worded()
    labels = graph.nodes["label"].to_numpy()

    def likeness_in_a_class(settings):
        method = f"tuned-encoder:backbone={wide_model}:{settings}"
        vectors = seesaw.embed(without_labels(graph), method).vectors
        vectors = torch.nn.functional.normalize(torch.tensor(vectors - vectors.mean(axis=0)))
        return (vectors @ vectors.T).numpy()[labels == labels[:, None]].mean()

    assert likeness_in_a_class("edge_epochs=4") > 0.5 > 0.1 > likeness_in_a_class("edge_epochs=0")


@pytest.mark.parametrize("blocks", [2, 99])
def test_the_gradients_of_weights_in_bfloat16_point_as_those_in_floats(blocks, monkeypatch):
    backbone, found = encoded_or_skip(texts(TITLES), "minilm").backbone, []
    weight = list(backbone.learning(blocks).parameters())[-4]
    for is_there in (True, False):  # any processor can emulate it
        monkeypatch.setattr(
            "seesaw.features.pretrained.backbone.has_bfloat16", lambda _, it=is_there: it
        )
        vectors = backbone.run(backbone.prepare(TITLES[:3]))
        found += torch.autograd.grad((vectors[0] * vectors[1]).sum(), weight)
    assert not torch.equal(*found)
    assert torch.cosine_similarity(*(each.flatten() for each in found), dim=0) > 0.98
