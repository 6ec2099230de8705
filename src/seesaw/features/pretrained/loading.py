"""Loading from transformers. Only safetensors weights are read, and never a model's own code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from safetensors import SafetensorError

from seesaw.errors import SeesawError, a_few, counted, first_line, require_extra
from seesaw.features.pretrained.hub import ModelFiles

_ROBERTA = "FacebookAI/roberta-base"
ALIASES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "roberta-encoded": _ROBERTA,
    "roberta": _ROBERTA,
    "bpe": _ROBERTA,
}
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
# AutoModel takes every DPR checkpoint for a question encoder, whose weights have other names.
_OWN_CLASSES = ("DPRContextEncoder", "DPRReader")
_FAILURES = (OSError, ValueError, RuntimeError, KeyError, TypeError, ImportError, SafetensorError)


@contextmanager
def loading(name: str) -> Iterator[Any]:
    """Yield transformers with its logging turned off, and word its failures for the user."""
    transformers = require_extra("transformers", "text", f"The text encoder {name!r}")
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except _FAILURES as error:
        raise SeesawError(
            f"Cannot load the text encoder {name!r}: {first_line(error).rstrip('.')}. Name tfidf, "
            f"bow, {', '.join(ALIASES)}, or a Hugging Face model or folder that has safetensors "
            "weights and needs no code of its own."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def load_tokenizer(transformers: Any, files: ModelFiles) -> Any:
    files.require_downloaded("config.json", "tokenizer_config.json")
    tokenizer = transformers.AutoTokenizer.from_pretrained(files.source, **_options(files))
    # Without its files, transformers makes a tokenizer to which every word is unknown.
    if set(tokenizer.get_vocab()) <= set(tokenizer.all_special_tokens):
        raise ValueError("its tokenizer's files are missing")
    return tokenizer


def load_model(transformers: Any, files: ModelFiles) -> tuple[Any, Any]:
    """Return the whole model, and the part of it that turns tokens into hidden states."""
    files.require_downloaded(*_WEIGHTS)
    # Asked for safetensors that a repository lacks, transformers has the hub convert its weights.
    if not any(map(files.get, _WEIGHTS)):
        raise ValueError(f"it has no {_WEIGHTS[0]}")
    config = transformers.AutoConfig.from_pretrained(files.source, **_options(files))
    _require_plain_weights(config, files)
    kind = next((name for name in config.architectures or () if name in _OWN_CLASSES), "AutoModel")

    def load(attention: str) -> Any:
        # A configuration may name kernels on the hub, which transformers would fetch and run.
        config._attn_implementation, config._experts_implementation = attention, "eager"
        return getattr(transformers, kind).from_pretrained(
            files.source,
            config=config,
            attn_implementation=attention,
            use_safetensors=True,
            ignore_mismatched_sizes=True,  # they are reported below, by name
            output_loading_info=True,
            **_options(files),
        )

    try:
        whole, report = load("sdpa")
    except ValueError as error:
        if "attention" not in str(error):
            raise
        whole, report = load("eager")
    reader = _text_part(transformers, whole)
    _require_loaded(whole, reader, report)
    return whole, reader


def _require_plain_weights(config: Any, files: ModelFiles) -> None:
    """Refuse the settings by which transformers would read a pickle, or load further code."""
    index = files.get(_WEIGHTS[1]) if not files.get(_WEIGHTS[0]) else None
    names = [*json.loads(index.read_bytes())["weight_map"].values()] if index else []
    names.append(getattr(config, "transformers_weights", None) or _WEIGHTS[0])
    if odd := [name for name in names if not name.endswith((".safetensors", _WEIGHTS[1]))]:
        raise ValueError(f"it keeps weights in {odd[0]}, which is not safetensors")
    if '"quantization_config"' in config.to_json_string(use_diff=False):
        raise ValueError("it is quantized, which takes further code")
    if find_spec("peft") and files.get("adapter_config.json"):
        raise ValueError("it is an adapter, whose weights and base model may be anywhere")


def _options(files: ModelFiles) -> dict[str, bool]:
    return {"trust_remote_code": False, "local_files_only": bool(files.failure)}


def _text_part(transformers: Any, model: Any) -> Any:
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    elif model.config.model_type == "dpr":
        model = next(part for part in model.modules() if isinstance(part, transformers.BertModel))
    else:
        model = getattr(model, "text_model", model)  # CLIP and its like also have an image model
    if hasattr(model, "pooler"):
        model.pooler = None  # its weights may be random, and nothing here reads it
    model.config.use_cache = False
    return model


def _require_loaded(whole: Any, reader: Any, report: dict[str, Any]) -> None:
    """Refuse a model whose text part has weights that transformers had to draw at random."""
    misfits = (key if isinstance(key, str) else key[0] for key in report["mismatched_keys"])
    drawn, used = {*report["missing_keys"], *misfits}, set(reader.parameters())
    weights = whole.named_parameters(remove_duplicate=False)
    if names := [name for name, weight in weights if name in drawn and weight in used]:
        raise ValueError(
            f"its checkpoint does not fit its config.json, so {counted(len(names), 'weight')} "
            f"would be random ({a_few(names, 2)})"
        )
