"""The runs behind docs/reproduction.md. Each is one `seesaw study` command."""

from dataclasses import dataclass
from pathlib import Path

RESULTS = Path(__file__).parent / "results"
TABLE_GRAPHS = (
    "cora",
    "citeseer",
    "pubmed",
    "dblp",
    "amazon-computers",
    "amazon-photo",
    "coauthor-cs",
    "coauthor-physics",
)
RAW_GRAPHS = ("facebook_pages", "citeseer_m10", "wikispeedia", "movie_posters")
ALL_GNNS = "walk-gcn,gbt,bgrl,ml-gcn,grace,gcn"


@dataclass(frozen=True)
class Job:
    study: str
    graph: str
    options: str = ""

    @property
    def name(self) -> str:
        marks = [mark for mark in ("links", "vgg16") if mark in self.options]
        return "-".join([self.study, self.graph, *marks])

    @property
    def arguments(self) -> list[str]:
        graph = self.graph
        if graph in RAW_GRAPHS:
            graph = f"{graph}/edges.csv --nodes {graph}/nodes.csv --label label"
        return ["study", self.study, *graph.split(), *self.options.split()]


JOBS = [
    *(Job("paradigms", graph) for graph in reversed(TABLE_GRAPHS)),
    Job("paradigms", "pubmed", "--links --seeds 1"),
    *(Job("paradigms", graph, "--links") for graph in ("citeseer", "cora")),
    Job("attributes", "cora", f"--methods deepwalk,{ALL_GNNS},walk-appnp,walk-linkx --seeds 1"),
    Job("attributes", "cora", "--links --methods deepwalk,walk-gcn --seeds 1"),
    Job("attributes", "squirrel", "--methods deepwalk,walk-gcn --seeds 1"),
    Job("rank", "amazon-computers", "--grid 2,16,128 --seeds 1"),
    Job("rank", "cora", "--grid 1,8,64,512 --seeds 1"),
    Job("aggregation", "cora"),
    Job("aggregation", "amazon-computers", "--seeds 1"),
    Job("aggregation", "squirrel", "--seeds 1"),
    Job("degree", "cora"),
    Job("degree", "dblp", "--seeds 1"),
    Job("concat", "cora"),
    Job("concat", "dblp", "--seeds 1"),
    Job("augmentation", "cora"),
    Job("augmentation", "citeseer", "--seeds 1"),
    Job(
        "granet",
        "facebook_pages",
        "--ignore split --encoders minilm@64 --methods sage,finetune:work=12,"
        "granet:preset=paper:work=12,granet:edge_epochs=0,granet-inside,granet",
    ),
    Job(
        "granet",
        "citeseer_m10",
        "--encoders minilm@64 --methods sage,finetune:work=6,granet:edge_epochs=0",
    ),
    Job(
        "granet",
        "movie_posters",
        "--ignore split --encoders resnet18 --seeds 1 --methods sage,finetune:work=12,"
        "granet:edge_epochs=0:blocks=2,granet-inside:blocks=2",
    ),
    Job("granet", "wikispeedia", "--ignore split --encoders bow --methods sage"),
    Job(
        "encoders",
        "wikispeedia",
        "--ignore split --encoders bow,tfidf,bpe@32,roberta-encoded@32,roberta@32,minilm@64 "
        "--seeds 1",
    ),
    Job("encoders", "movie_posters", "--ignore split --encoders resnet18,resnet50 --seeds 1"),
    Job("encoders", "movie_posters", "--ignore split --encoders vgg16 --seeds 1"),
]
