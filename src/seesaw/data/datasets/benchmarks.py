"""Loading the papers' graphs by name, through PyTorch Geometric's loaders."""

import contextlib
import hashlib
import io
import os
import pickle
import shutil
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from platformdirs import user_data_path

from seesaw.arrays import compact
from seesaw.data.graph import Graph
from seesaw.data.io.assembly import summarised
from seesaw.data.io.options import ARGUMENTS, ReadOptions
from seesaw.data.merging import build_adjacency
from seesaw.errors import SeesawError, require_extra, unknown
from seesaw.notes import Message, Note
from seesaw.runtime import Progress
from seesaw.store.bundles import Bundle, matrix_arrays
from seesaw.store.cache import cached
from seesaw.store.files import atomic

_VERSION = 1


@dataclass(frozen=True)
class Benchmark:
    loader: str  # a class of torch_geometric.datasets
    argument: str | None  # the name that the loader knows it by
    folder: str  # of the raw files, under SEESAW_DATA
    files: tuple[str, ...]
    source: str


def _planetoid(name: str) -> Benchmark:
    parts = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")
    files = tuple(f"ind.{name.lower()}.{part}" for part in parts)
    return Benchmark("Planetoid", name, f"{name}/raw", files, "github.com/kimiyoung/planetoid")


def _archive(loader: str, name: str, file: str) -> Benchmark:
    source = "abojchevski/graph2gauss" if loader == "CitationFull" else "shchur/gnn-benchmark"
    return Benchmark(loader, name, f"{name}/raw", (file,), f"github.com/{source}")


BENCHMARKS = {
    "cora": _planetoid("Cora"),
    "citeseer": _planetoid("CiteSeer"),
    "pubmed": _planetoid("PubMed"),
    "cora-full": _archive("CitationFull", "cora", "cora.npz"),
    "cora-ml": _archive("CitationFull", "cora_ml", "cora_ml.npz"),
    "dblp": _archive("CitationFull", "dblp", "dblp.npz"),
    "amazon-computers": _archive("Amazon", "Computers", "amazon_electronics_computers.npz"),
    "amazon-photo": _archive("Amazon", "Photo", "amazon_electronics_photo.npz"),
    "coauthor-cs": _archive("Coauthor", "CS", "ms_academic_cs.npz"),
    "coauthor-physics": _archive("Coauthor", "Physics", "ms_academic_phy.npz"),
    "flickr": Benchmark(
        "Flickr",
        None,
        "Flickr/raw",
        ("adj_full.npz", "feats.npy", "class_map.json", "role.json"),
        "the data of github.com/GraphSAINT/GraphSAINT",
    ),
    "squirrel": Benchmark(
        "WikipediaNetwork",
        "squirrel",
        "squirrel/geom_gcn/raw",
        (
            "out1_node_feature_label.txt",
            "out1_graph_edges.txt",
            *(f"squirrel_split_0.6_0.2_{index}.npz" for index in range(10)),
        ),
        "github.com/graphdml-uiuc-jlu/geom-gcn",
    ),
}


def data_folder() -> Path:
    return Path(os.environ.get("SEESAW_DATA") or user_data_path("seesaw")).expanduser()


def names_benchmark(source: object) -> bool:
    """Return whether `source` is a bare name that no file has, and so must be a benchmark's."""
    if not isinstance(source, str):
        return False
    if source.lower() in BENCHMARKS:
        return not Path(source).is_file()
    return source.replace("-", "").isalnum() and not Path(source).exists()


def read_benchmark(given: str, options: ReadOptions, progress: Progress) -> Graph:
    """Return the benchmark of that name. Options that would alter it are refused."""
    if (name := given.lower()) not in BENCHMARKS:
        raise unknown("file or benchmark", given, BENCHMARKS)
    for key, value in vars(options).items():
        if key not in ("split", "like") and (value is not None if key == "features" else value):
            raise SeesawError(
                Message(
                    "The benchmark {name!r} comes complete. Leave out {option}.",
                    name=name,
                    option=ARGUMENTS[key],
                )
            )
    graph = load_benchmark(name, progress)
    if options.split not in (None, graph.split):
        raise SeesawError(
            Message("The benchmark {name!r} has its own protocol. Leave out `split`.", name=name)
        )
    return summarised(graph, list(graph.notes))


def load_benchmark(name: str, progress: Progress) -> Graph:
    """Return an undirected graph with the column `label`, and `split` if that is public."""
    benchmark = BENCHMARKS[name]
    # Where SEESAW_DATA is read-only, downloads go to the default folder.
    homes = [root / benchmark.folder for root in (data_folder(), user_data_path("seesaw"))]
    raw = next((h for h in homes if all((h / f).is_file() for f in benchmark.files)), None)
    if raw is None:
        progress.note(
            Note(
                "download", "Downloading {name} from {source}.", name=name, source=benchmark.source
            )
        )
        stored = _run_loader(name, None, homes)
    else:
        digests = [hashlib.sha256((raw / f).read_bytes()).hexdigest() for f in benchmark.files]
        stored = cached(
            "benchmark", _VERSION, (name, digests), lambda: _run_loader(name, raw, homes), progress
        )
    labels, (sources, targets) = stored.arrays["labels"], stored.arrays["edges"]
    adjacency, _ = build_adjacency(sources, targets, None, len(labels), directed=False)
    nodes = pl.DataFrame({"label": labels.astype(str)})
    if "split" in stored.arrays:
        nodes = nodes.with_columns(
            split=np.array(["", "train", "val", "test"])[stored.arrays["split"]]
        )
    return Graph(
        ids=[str(node) for node in range(len(labels))],
        adjacency=adjacency,
        nodes=nodes,
        features=stored.matrix("features"),
        roles={column: "split" if column == "split" else "category" for column in nodes.columns},
        label="label",
        split="split" if "split" in nodes.columns else None,
        name=name,
    )


def _run_loader(name: str, raw: Path | None, homes: list[Path]) -> Bundle:
    """Run the loader in a scratch folder, because it writes beside the raw files."""
    with warnings.catch_warnings(action="ignore"):
        datasets = require_extra(
            "torch_geometric", "benchmarks", f"The benchmark {name!r}"
        ).datasets
    benchmark = BENCHMARKS[name]
    converted: list[Bundle] = []

    def convert(data: Any) -> Any:
        converted.append(_as_bundle(data, public_split=benchmark.loader == "Planetoid"))
        return type(data)(num_nodes=1)  # so that the loader doesn't save a dense copy

    class Loader(getattr(datasets, benchmark.loader)):  # type: ignore[misc]
        def download(self) -> None:
            try:
                super().download()
            except Exception as error:
                raise SeesawError(
                    f"Could not download {name} ({error}). Get {', '.join(benchmark.files)} from "
                    f"{benchmark.source} and put them in {homes[0]}, or set SEESAW_DATA to the "
                    f"folder that holds {benchmark.folder}."
                ) from None

        def process(self) -> None:
            if benchmark.loader == "Planetoid":
                for file in benchmark.files[:-1]:
                    _refuse_code(Path(self.raw_dir) / file)
            super().process()

    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        staged = Path(scratch) / benchmark.folder
        if raw is not None:
            _copy(benchmark, raw, staged)
        arguments = (scratch, benchmark.argument) if benchmark.argument else (str(staged.parent),)
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                Loader(*arguments, pre_transform=convert)
        except SeesawError:
            raise
        except Exception as error:
            raise SeesawError(
                f"The files of {name} are damaged ({error}). Get {', '.join(benchmark.files)} "
                f"from {benchmark.source} again, and put them in {raw or homes[0]}."
            ) from None
        for home in homes if raw is None else []:
            with contextlib.suppress(OSError):
                _copy(benchmark, staged, home)
                break
    return converted[0]


def _copy(benchmark: Benchmark, source: Path, target: Path) -> None:
    for file in benchmark.files:
        with atomic(target / file) as partial:
            shutil.copyfile(source / file, partial)


def _as_bundle(data: Any, *, public_split: bool) -> Bundle:
    arrays = {"labels": data.y.numpy(), "edges": data.edge_index.numpy()}
    if public_split:
        arrays["split"] = (data.train_mask + 2 * data.val_mask + 3 * data.test_mask).numpy()
    return Bundle(arrays | matrix_arrays("features", compact(data.x.numpy())))


class _DataOnlyUnpickler(pickle.Unpickler):
    ALLOWED = frozenset(
        {
            ("__builtin__", "list"),
            ("builtins", "list"),
            ("collections", "defaultdict"),
            ("numpy", "dtype"),
            ("numpy", "ndarray"),
            ("numpy.core.multiarray", "_reconstruct"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("scipy.sparse.csr", "csr_matrix"),
            ("scipy.sparse._csr", "csr_matrix"),
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self.ALLOWED:
            raise pickle.UnpicklingError(f"a file asks to run {module}.{name}")
        return super().find_class(module, name)


def _refuse_code(path: Path) -> None:
    """Raise an error unless one of Planetoid's pickles holds only plain arrays."""
    with path.open("rb") as file:
        _DataOnlyUnpickler(file, encoding="latin1").load()
