"""Text models as people publish them: odd checkpoints, poolings, prefixes and architectures."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from test_pretrained import RUNTIME, texts
from threadpoolctl import threadpool_info, threadpool_limits

import seesaw
from seesaw.features.pretrained.backbone import _exact_convolutions
from seesaw.features.pretrained.copies import place_of
from seesaw.features.pretrained.encoded import Encoded, frozen_vectors, write_copy
from seesaw.features.pretrained.text import TextBackbone
from seesaw.runtime import Runtime, one_blas_thread

ITEMS = ["w1 w2 w3 w4", "w5 ant"]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}


@pytest.fixture
def folder(text_model, tmp_path):
    return shutil.copytree(text_model, tmp_path / "model")


def vectors_of(folder, items=ITEMS, runtime=RUNTIME):
    return frozen_vectors(texts(items), str(folder), runtime)[0]


@torch.no_grad()
def alone(folder, compute, items=ITEMS):
    """Apply a function to each text's token ids by itself, so that no padding is involved."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return torch.stack([compute(tokenizer(item, return_tensors="pt").input_ids) for item in items])


def pooled(folder, pool, items=ITEMS):
    model = transformers.AutoModel.from_pretrained(folder)
    return alone(folder, lambda ids: pool(model(ids).last_hidden_state[0]), items)


def as_sentence_model(folder, pooling, **prompts):
    modules = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
    (folder / "1_Pooling").mkdir()
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))


def change_weights(folder, change):
    path = folder / "model.safetensors"
    save_file(change(load_file(path)), path, {"format": "pt"})


@pytest.mark.parametrize(
    "change",
    [
        lambda weights: {f"wrapper.{key}": value for key, value in weights.items()},
        lambda weights: {key: value for key, value in weights.items() if "layer.2" not in key},
        lambda weights: weights | {"embeddings.word_embeddings.weight": torch.ones(3, 16)},
    ],
    ids=["renamed", "a layer short", "another size"],
)
def test_a_checkpoint_that_does_not_fit_is_refused(folder, change):
    change_weights(folder, change)
    with pytest.raises(seesaw.SeesawError, match=r"weights? would be random"):
        vectors_of(folder)


def test_weights_that_are_never_read_may_be_missing(folder, text_model):
    change_weights(folder, lambda weights: {k: v for k, v in weights.items() if "pooler" not in k})
    np.testing.assert_array_equal(vectors_of(folder), vectors_of(text_model))


def test_cut_off_weights_and_a_missing_tokenizer_are_refused(folder):
    (folder / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(seesaw.SeesawError, match="Cannot load"):
        vectors_of(folder)
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(seesaw.SeesawError, match="tokenizer's files are missing"):
        vectors_of(folder)


def test_a_model_that_cannot_read_the_texts_says_so(folder):
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model_max_length": 99}))
    with pytest.raises(seesaw.SeesawError, match=r"cannot encode 'text'.*fewer tokens"):
        vectors_of(folder, ["w1 " * 50])


def by_place(states):
    places = torch.arange(1.0, len(states) + 1)
    return places @ states / places.sum()


@pytest.mark.parametrize(
    ("flags", "pool"),
    [
        (["cls_token"], lambda states: states[0]),
        (["lasttoken"], lambda states: states[-1]),
        (["weightedmean_tokens"], by_place),
        (["mean_sqrt_len_tokens"], lambda states: states.sum(0) / len(states) ** 0.5),
        (["mean_tokens", "max_tokens"], lambda states: torch.cat([states.amax(0), states.mean(0)])),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_a_sentence_models_own_pooling_is_used(folder, flags, pool):
    as_sentence_model(folder, {f"pooling_mode_{flag}": True for flag in flags})
    encoded, expected = Encoded(texts(ITEMS), str(folder), RUNTIME, top=1), pooled(folder, pool)
    np.testing.assert_allclose(encoded.frozen(), expected, atol=1e-5)
    np.testing.assert_allclose(encoded.live(np.array([0, 1])), expected, atol=1e-5)


@pytest.mark.parametrize("skipped", [0, 2])
@pytest.mark.parametrize(("name", "default"), [("own", "own"), ("document", None)])
def test_a_sentence_models_prompt_goes_before_each_text(folder, skipped, name, default):
    pooling = {"pooling_mode": "mean", "include_prompt": not skipped}
    prompts = {"query": "w9 ", name: "bee cat "}
    as_sentence_model(folder, pooling, prompts=prompts, default_prompt_name=default)
    expected = pooled(folder, lambda s: s[skipped:].mean(0), [f"bee cat {item}" for item in ITEMS])
    np.testing.assert_allclose(vectors_of(folder), expected, atol=1e-5)


def test_a_saved_copy_reads_texts_as_training_did(folder, text_model, tmp_path):
    e5 = folder.rename(tmp_path / "e5-small-v2")
    as_sentence_model(e5, {"pooling_mode_lasttoken": True})
    found, notes = frozen_vectors(texts(ITEMS), str(e5), RUNTIME)
    expected = pooled(e5, lambda states: states[-1], [f"query: {item}" for item in ITEMS])
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert [note.facts["prefix"] for note in notes] == ["query: "]
    serving = Runtime(1, encoders=tmp_path / "copies")
    write_copy(str(e5), "text", serving.encoders, ran_on_cpu=True)
    np.testing.assert_allclose(vectors_of(e5, runtime=serving), expected, atol=1e-5)
    # The first release averaged the bare text, and its copies have no such file.
    (place_of(str(e5), serving.encoders) / "pooling.json").unlink()
    np.testing.assert_allclose(vectors_of(e5, runtime=serving), vectors_of(text_model), atol=1e-5)


def clip():
    text = SIZES | {"vocab_size": 65, "bos_token_id": 0, "eos_token_id": 4, "pad_token_id": 0}
    vision = SIZES | {"image_size": 8, "patch_size": 4}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=vision))
    return model, lambda ids: model.text_model(ids).pooler_output[0]


def dpr(kind):
    model = getattr(transformers, kind)(transformers.DPRConfig(vocab_size=65, **SIZES))
    return model, lambda ids: model(ids).pooler_output[0]


@pytest.mark.parametrize(
    "make",
    [clip, lambda: dpr("DPRQuestionEncoder"), lambda: dpr("DPRContextEncoder")],
    ids=["clip", "dpr-question", "dpr-context"],
)
def test_clip_and_dpr_give_their_own_pooled_state(folder, tmp_path, make):
    items, (model, compute) = ["w1 w2 w3 cat", "w4 cat"], make()  # "cat" is CLIP's end token here
    model.eval().save_pretrained(folder)
    encoded = Encoded(texts(items), str(folder), RUNTIME, top=1)
    serving = Runtime(1, encoders=tmp_path / "copies")
    write_copy(str(folder), "text", serving.encoders, ran_on_cpu=True)
    for found in (
        encoded.frozen(),
        encoded.live(np.array([0, 1])),
        vectors_of(folder, items, serving),
    ):
        np.testing.assert_allclose(found, alone(folder, compute, items), atol=1e-5)


def with_config(folder, **entries):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def test_a_sentence_models_dense_layers_are_applied_and_copied(folder, tmp_path):
    as_sentence_model(folder, {"pooling_mode_mean_tokens": True})
    means = pooled(folder, lambda states: states.mean(dim=0))
    generator = torch.Generator().manual_seed(0)
    weights = {"linear.weight": torch.randn(5, means.shape[1], generator=generator) / 9}
    (folder / "2_Dense").mkdir()
    save_file(weights | {"linear.bias": torch.ones(5)}, folder / "2_Dense/model.safetensors")
    activation = {"activation_function": "torch.nn.modules.activation.Tanh"}
    (folder / "2_Dense/config.json").write_text(json.dumps(activation))
    dense = {"path": "2_Dense", "type": "sentence_transformers.models.Dense"}
    modules = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([*modules, dense]))
    expected = torch.tanh(means @ weights["linear.weight"].T + 1)
    np.testing.assert_allclose(vectors_of(folder), expected, atol=1e-5)
    write_copy(str(folder), "text", tmp_path / "copies", ran_on_cpu=True)
    shutil.rmtree(folder)
    served = vectors_of(folder, runtime=replace(RUNTIME, encoders=tmp_path / "copies"))
    np.testing.assert_allclose(served, expected, atol=1e-5)


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation_internal"])
def test_a_configuration_cannot_choose_the_code_of_the_attention(key, folder):
    with_config(folder, **{key: "flash_attention_2"})
    assert TextBackbone(str(folder), "cpu").model.config._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"transformers_weights": "adapter_model.bin"}, "not safetensors"),
        ({"quantization_config": {"quant_method": "mxfp4"}}, "quantized"),
    ],
)
def test_a_configuration_cannot_ask_for_a_pickle_or_for_further_code(entries, words, folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "adapter_model.bin")
    with_config(folder, **entries)
    with pytest.raises(seesaw.SeesawError, match=words):
        vectors_of(folder)


def test_the_settings_of_cudnn_and_blas_end_as_they_began():
    def settings():
        cudnn = torch.backends.cudnn
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision, blas

    with threadpool_limits(2, "blas"), torch.backends.cudnn.flags(benchmark=True):
        before = settings()
        for setting in (_exact_convolutions, one_blas_thread):
            # As two threads may, the first to enter is the first to leave.
            first, second = setting(), setting()
            first.__enter__(), second.__enter__()
            first.__exit__(None, None, None)
            assert settings() != before and settings()[0]
            second.__exit__(None, None, None)
            assert settings() == before
