"""The columns that go beside a pretrained model's vectors while it is fine-tuned.

They are copied at every update, so they are projected down to a few dense ones.
"""

import json
from dataclasses import asdict

import numpy as np
import polars as pl

from seesaw.arrays import Array
from seesaw.features.data import Raw
from seesaw.features.encoders import Centred, Tfidf
from seesaw.features.reduction import fit_projection, leading_axes

_MOST_OTHER_COLUMNS = 128
_TOPICS = 256


def fit_beside(raw: Raw, *, with_words: bool) -> dict[str, Array]:
    """Return the maps of the other attributes and, `with_words`, of the whole text's TF-IDF."""
    maps = {}
    if raw.others is not None:
        maps["projection"] = fit_projection(raw.others, _MOST_OTHER_COLUMNS)
    if with_words and (tfidf := Tfidf.fit(texts := pl.Series(raw.content.items))).words:
        counts = tfidf.transform(texts)
        axes = leading_axes(counts, min(_TOPICS, *counts.shape))
        scale = Centred.fit(counts @ axes).arrays()
        maps["tfidf"] = np.frombuffer(json.dumps(asdict(tfidf)).encode(), np.uint8)
        maps["topics"] = np.asarray(axes / scale["length"], np.float32, order="C")
        maps["topic_centre"] = scale["centre"] / scale["length"]
    return maps


def columns_beside(raw: Raw, maps: dict[str, Array]) -> list[Array]:
    blocks = [raw.others @ maps["projection"]] if "projection" in maps else []
    if "tfidf" in maps:
        counts = Tfidf(**json.loads(maps["tfidf"].tobytes())).transform(
            pl.Series(raw.content.items)
        )
        blocks.append(counts @ maps["topics"] - maps["topic_centre"])
    return blocks
