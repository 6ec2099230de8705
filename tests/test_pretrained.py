"""Text and image encoders, against transformers and timm used directly."""

import hashlib
import json
import shutil
import sys

import numpy as np
import polars as pl
import pytest
import timm
import torch
import transformers
from PIL import Image

import seesaw
from seesaw.features.attributes import fit_attributes
from seesaw.features.content import Content, Encoders, read_content
from seesaw.features.pretrained.backbone import Backbone
from seesaw.features.pretrained.encoded import Encoded, frozen_vectors
from seesaw.features.pretrained.images import open_rgb
from seesaw.runtime import Runtime

RUNTIME = Runtime(2)
SENTENCES = ["A cat sleeps on the sofa.", "A kitten naps on a couch.", "Interest rates rose again."]


def texts(items):
    return Content(
        "text", [hashlib.sha256(item.encode()).hexdigest() for item in items], items, "text", ()
    )


def pictures(folder, cells):
    """A ring whose node table names these files."""
    ids = list(range(len(cells)))
    pl.DataFrame({"id": ids, "photo": cells}).write_csv(folder / "nodes.csv")
    edges = pl.DataFrame({"source": ids, "target": ids[1:] + ids[:1]})
    return seesaw.read(edges, nodes=folder / "nodes.csv", image="photo")


@pytest.fixture
def photos(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(3):
        pixels = rng.integers(256, size=(6, 4, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((60, 90)).save(tmp_path / f"{number}.png")
    return read_content(pictures(tmp_path, ["0.png", "1.png", "2.png"]), "photo")


def encoded_or_skip(content, name):
    try:
        return Encoded(content, name, RUNTIME, top=1)
    except seesaw.SeesawError as error:
        if "Cannot load" not in str(error):
            raise
        pytest.skip(f"the weights of {name} cannot be downloaded")


@pytest.mark.parametrize(
    ("name", "source", "pool"),
    [
        ("minilm", "sentence-transformers/all-MiniLM-L6-v2", lambda states: states.mean(dim=0)),
        ("roberta-encoded", "FacebookAI/roberta-base", lambda states: states.mean(dim=0)),
        ("roberta", "FacebookAI/roberta-base", lambda states: states[0]),
    ],
    ids=["minilm", "roberta-encoded", "roberta"],
)
@torch.no_grad()
def test_real_text_weights(name, source, pool):
    encoded = encoded_or_skip(texts(SENTENCES), f"{name}@float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModel.from_pretrained(source)
    alone = [model(**tokenizer(s, return_tensors="pt")).last_hidden_state[0] for s in SENTENCES]
    expected = torch.stack([pool(states) for states in alone])
    np.testing.assert_allclose(encoded.frozen(), expected, atol=1e-4)
    np.testing.assert_allclose(encoded.live(np.array([2, 0])), expected[[2, 0]], atol=1e-4)
    assert (expected[0] - expected[1]).norm() < (expected[0] - expected[2]).norm()


@pytest.mark.parametrize(("name", "width"), [("resnet18", 512), ("resnet50", 2048)])
@torch.no_grad()
def test_real_image_weights(photos, name, width):
    encoded = encoded_or_skip(photos, name)
    model = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    pixels = torch.stack([transform(Image.open(path)) for path in photos.items])
    expected = model.forward_features(pixels).mean(dim=(2, 3))
    assert expected.shape == (3, width)
    np.testing.assert_allclose(encoded.frozen(), expected, atol=1e-3)
    np.testing.assert_allclose(encoded.live(np.array([2, 0])), expected[[2, 0]], atol=1e-3)


@torch.no_grad()
def test_vgg16_with_random_weights_stops_after_the_last_pooling(photos, monkeypatch):
    made, create = [], timm.create_model

    def random_weights(name, pretrained, **settings):
        made.append(create(name, mlp_ratio=0.01, **settings))
        return made[0]

    monkeypatch.setattr(timm, "create_model", random_weights)
    encoded = Encoded(photos, "vgg16", RUNTIME, top=1)
    expected = made[0].features(encoded.backbone.prepare(photos.items)["pixels"]).flatten(1)
    assert expected.shape == (3, 512 * 7 * 7)
    np.testing.assert_allclose(encoded.frozen(), expected, atol=1e-4)
    np.testing.assert_allclose(encoded.live(np.array([1])), expected[[1]], atol=1e-4)


def test_long_text_is_cut_and_counted(text_model):
    content = texts(["w1 w2 w3 w4 w5 w6", "w1 w2 w3 w4", "w7", ""])
    vectors, notes = frozen_vectors(content, f"{text_model}@4", RUNTIME)
    np.testing.assert_allclose(vectors[0], vectors[1], atol=1e-6)
    assert np.isfinite(vectors).all()
    assert "first 4 tokens of 1 longer text" in notes[0]


def test_byte_pair_ids_are_the_tokenizers():
    encoded_or_skip(texts(SENTENCES), "roberta")
    ids = transformers.AutoTokenizer.from_pretrained("FacebookAI/roberta-base")(
        SENTENCES, padding="max_length", max_length=16
    )["input_ids"]
    assert frozen_vectors(texts(SENTENCES), "bpe@16", RUNTIME)[0].tolist() == ids


def test_the_bag_holds_the_500_commonest_words():
    cells = [" ".join(f"w{word}" for word in range(count)) for count in (700, 600, 500)]
    nodes = pl.DataFrame({"id": [0, 1, 2], "text": cells})
    graph = seesaw.read(pl.DataFrame({"source": [0], "target": [1]}), nodes=nodes, text="text")
    words = fit_attributes(graph.node_table, encoders=Encoders("bow")).blocks[0].encoder.words
    assert set(words) == {f"w{word}" for word in range(500)}


def test_nothing_is_encoded_twice(text_model, cache, monkeypatch):
    sizes, run = [], Backbone.run
    counting = lambda self, inputs: sizes.append(len(inputs["input_ids"])) or run(self, inputs)  # noqa: E731
    monkeypatch.setattr(Backbone, "run", counting)
    first = frozen_vectors(texts(["w1", "w2 w3", "w1"]), text_model, RUNTIME)[0]
    second = frozen_vectors(texts(["w2 w3", "w4"]), text_model, RUNTIME)[0]
    assert sizes == [1, 1, 1]
    assert np.array_equal(first[1], second[0])


def test_a_damaged_cache_is_encoded_again(text_model, cache):
    content = texts([f"w{number}" for number in range(50)])
    first = frozen_vectors(content, text_model, RUNTIME)[0]
    (file,) = cache.glob("encodings/*")
    whole = file.read_bytes()
    flipped = whole.replace(first[7].tobytes(), first[8].tobytes())
    assert flipped != whole
    for damaged in (b"no database" * 99, whole[: len(whole) // 2], flipped):
        file.write_bytes(damaged)
        np.testing.assert_allclose(
            frozen_vectors(content, text_model, RUNTIME)[0], first, atol=1e-6
        )


def test_a_models_own_code_is_never_run(text_model, tmp_path):
    folder = shutil.copytree(text_model, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(seesaw.SeesawError, match="needs no code of its own"):
        frozen_vectors(texts(["w1"]), str(folder), RUNTIME)
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_gives_the_install_command(text_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(seesaw.SeesawError, match=r"pip install '.\[text\]'"):
        frozen_vectors(texts(["w1"]), text_model, RUNTIME)


@pytest.mark.parametrize(
    ("image", "ending", "seen"),
    [
        (Image.new("L", (8, 8), 90), "png", (90, 90, 90)),
        (Image.new("I;16", (8, 8), 90 << 8), "png", (90, 90, 90)),
        (Image.new("1", (8, 8), 1), "png", (255, 255, 255)),
        (Image.new("RGB", (8, 8), (255, 0, 0)).convert("P"), "gif", (255, 0, 0)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "png", (255, 255, 255)),
        (Image.new("LA", (8, 8), (0, 128)), "png", (127, 127, 127)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "jpg", (255, 0, 0)),
    ],
    ids=lambda value: getattr(value, "mode", ""),
)
def test_an_image_is_read_as_it_is_seen(tmp_path, image, ending, seen):
    image.save(tmp_path / f"image.{ending}")
    assert open_rgb(tmp_path / f"image.{ending}").getpixel((4, 4)) == pytest.approx(seen, abs=2)


def test_a_rotated_photo_is_set_upright(tmp_path):
    image, exif = Image.new("RGB", (32, 16)), Image.Exif()
    image.paste("white", (0, 0, 16, 16))
    exif[0x0112] = 6  # the left edge is the top
    image.save(tmp_path / "image.jpg", exif=exif)
    upright = open_rgb(tmp_path / "image.jpg")
    assert upright.size == (16, 32)
    assert upright.getpixel((8, 4))[0] > 250 > 5 > upright.getpixel((8, 28))[0]


def test_missing_and_broken_images_are_named_and_spoil_nothing(photos, image_model, tmp_path):
    (tmp_path / "cut.png").write_bytes((tmp_path / "0.png").read_bytes()[:200])
    graph = pictures(tmp_path, ["0.png", "gone.png", "cut.png", None, "1.png"])
    content = read_content(graph.node_table, "photo")
    assert "3 images missing or broken" in content.notes[0]
    assert "'gone.png', 'cut.png', 'blank for 3'" in content.notes[0]
    vectors = frozen_vectors(content, image_model, RUNTIME)[0]
    assert np.array_equal(vectors[[0, 4]], frozen_vectors(photos, image_model, RUNTIME)[0][:2])
    assert np.isfinite(seesaw.embed(graph, "walk-gcn", image_encoder=image_model).vectors).all()
    with pytest.raises(seesaw.SeesawError, match="relative to the node table"):
        read_content(pictures(tmp_path, ["gone.png", "lost.png"]), "photo")


def test_a_pickle_beside_an_image_models_weights_is_not_opened(image_model, tmp_path):
    from seesaw.features.pretrained.images import ImageBackbone

    shutil.copytree(image_model, tmp_path / "copy")
    (tmp_path / "copy" / "pytorch_model.bin").write_bytes(b"no weights")
    first, second = (ImageBackbone(str(path), "cpu") for path in (image_model, tmp_path / "copy"))
    assert all(map(torch.equal, first.model.parameters(), second.model.parameters()))
