"""Downloads, from a model hub that the tests serve on the loopback address."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save_file
from test_pretrained import RUNTIME, texts

import seesaw
from seesaw.features.pretrained import hub as hub_module
from seesaw.features.pretrained.encoded import frozen_vectors
from seesaw.features.pretrained.images import ImageBackbone

COMMIT = "a" * 40
OWN_ERRAND = "/api/agent-harnesses"  # huggingface_hub asks for this by itself, once in a process


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if self.path != OWN_ERRAND:
            self.server.asked.append(self.path)
        if self.server.is_down:
            return b""  # the connection closes with no answer
        file = self.server.folder / self.path.partition("/resolve/")[2].partition("/")[2]
        content = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", len(content))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        if not content:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(server, text_model, tmp_path, monkeypatch):
    """A hub on which every repository holds the files of `hub.folder`."""
    server.folder = Path(shutil.copytree(text_model, tmp_path / "served"))
    server.asked, server.is_down = [], False
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
    monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
    # It keeps the first address that it is given, which later tests would wait for in vain.
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", pytest.fail)
    monkeypatch.setattr(hub_module, "_failures", {})
    monkeypatch.setattr(hub_module, "_MEMORY_OF_A_WAIT", 10**9)
    return server


def encode():
    return frozen_vectors(texts(["w1 w2", "w3"]), "someone/model", RUNTIME)


def test_a_hub_that_is_down_is_asked_once_for_all_methods(hub, text_graph):
    hub.is_down = True
    methods = "linear,encoder-linear,encoder-sage"
    result = seesaw.compare(text_graph, "label", methods=methods, seeds=1)
    assert result.winner == "linear"
    assert str(result.summary["leaderboard"]).count("the model hub cannot be reached") == 2
    with pytest.raises(seesaw.SeesawError, match="the model hub cannot be reached"):
        ImageBackbone("resnet18", "cpu")
    assert len(hub.asked) == 1


def test_a_downloaded_text_model_works_while_the_hub_is_down(hub, tmp_path):
    online, _ = encode()
    hub.is_down, hub.asked = True, []
    offline, notes = encode()
    np.testing.assert_array_equal(online, offline)
    assert (notes, len(hub.asked)) == ([], 1)
    # A download by transformers alone leaves it open whether the model has a pooling of its own.
    (absence,) = tmp_path.glob(f"downloads/*/.no_exist/{COMMIT}/modules.json")
    absence.unlink()
    assert [note.code for note in encode()[1]] == ["pooling-unknown"]


def test_a_downloaded_image_model_works_while_the_hub_is_down(hub):
    save_file(timm.create_model("test_resnet").state_dict(), hub.folder / "model.safetensors")
    online = ImageBackbone("test_resnet", "cpu")
    hub.is_down, hub.asked = True, []
    assert ImageBackbone("test_resnet", "cpu").key == online.key
    assert len(hub.asked) == 1


def test_a_model_without_safetensors_is_refused_and_not_sent_for_conversion(hub):
    (hub.folder / "model.safetensors").unlink()
    torch.save({}, hub.folder / "pytorch_model.bin")
    with pytest.raises(seesaw.SeesawError, match=r"it has no model\.safetensors"):
        encode()
    assert not any("pytorch_model" in path for path in hub.asked)


def test_an_encoder_whose_usual_file_is_a_pickle_comes_from_its_safetensors(hub):
    model = timm.create_model("test_resnet")
    save_file(model.state_dict(), hub.folder / "open_clip_model.safetensors")
    (hub.folder / "model.safetensors").unlink()
    online = ImageBackbone("test_resnet", "cpu")
    assert torch.equal(online.model.conv1[0].weight, model.conv1[0].weight)
    assert {Path(path).name for path in hub.asked} == {
        "config.json",
        "model.safetensors",
        "open_clip_model.safetensors",
    }
    hub.is_down = True
    assert ImageBackbone("test_resnet", "cpu").key == online.key
