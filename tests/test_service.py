"""The service as its clients see it, in a process of its own on loopback."""

import http.client
import json
import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import pytest
from planted_datasets import brief, payments

import seesaw

LOG, OLD = payments(1260), 1200
ROWS = LOG[OLD:].to_dicts()
TOKEN = "a secret of some length"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    LOG[:OLD].write_csv(folder / "log.csv")
    graph = seesaw.read(folder / "log.csv", edge_attributes=["amount", "channel"])
    asked = {"edge_label": "fraud", "label_delay": "0", "methods": brief("history-trees")}
    seesaw.compare(graph, **asked, seeds=1, threads=1).save(folder / "out")
    return folder


class Client:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def ask(self, path, body=None, **headers):
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as line:
            headers = {"Content-Type": "application/json"} | headers
            line.request("GET" if body is None else "POST", path, text, headers)
            answer = line.getresponse()
            return answer.status, json.load(answer)

    def chances(self, rows):
        return [row["p_yes"] for row in self.ask("/predict", {"rows": rows})[1]["predictions"]]


@contextmanager
def serving(folder, journal, data="log.csv", **variables):
    flags = "--port", "0", "--threads", "1", "--journal", journal
    command = [sys.executable, "-m", "seesaw", "serve", folder / "out", folder / data, *flags]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | variables
    ) as process:
        try:
            yield Client(process, int(re.search(r"127.0.0.1:(\d+)", process.stdout.readline())[1]))
        finally:
            process.kill()


@pytest.fixture(scope="module")
def service(trained):
    with serving(trained, trained / "shared.sqlite") as client:
        yield client


def batch(folder):
    return seesaw.load(folder / "out").predict(seesaw.read(LOG))["p_yes"].to_numpy()


def test_it_predicts_and_explains_as_the_library_does(service, trained):
    np.testing.assert_allclose(service.chances(ROWS), batch(trained)[OLD:], atol=1e-6)
    expected = seesaw.load(trained / "out").online(LOG[:OLD]).explain(ROWS[0]).summary
    assert service.ask("/explain", {"rows": ROWS[:1]}) == (200, expected)
    assert set(service.ask("/openapi.json")[1]["paths"]) == {
        *("/predict", "/append", "/explain", "/health")
    }


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ("{", {}, 422),
        ({"rows": []}, {}, 422),
        ({"rows": [{"source": "a1"}]}, {}, 422),
        ({"rows": [ROWS[0], ROWS[1] | {"amount": "much"}]}, {}, 422),
        ({"rows": [ROWS[0] | {"amount": {"value": 1}}]}, {}, 422),
        ({"rows": [ROWS[0] | {"amount": float("inf")}]}, {}, 422),
        ({"rows": [ROWS[0] | {"time": 10**30}]}, {}, 422),
        ({"rows": ROWS[:1], "table": "orders"}, {}, 422),
        ({"rows": ROWS[:1] * 10_001}, {}, 413),
        ({"rows": [ROWS[0] | {"channel": "x" * 10**7}]}, {}, 413),
        ({"rows": ROWS[:1]}, {"Content-Type": "text/plain"}, 415),
        ({"rows": ROWS[:1]}, {"Host": "shop.example"}, 403),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(service, body, headers, status):
    for path in ("/append", "/predict"):
        found, answer = service.ask(path, body, **headers)
        assert found == status
        assert answer["detail"]
    assert service.ask("/health") == (200, {"status": "ok", "size": OLD})


def test_what_was_acknowledged_survives_a_kill_and_never_counts_twice(trained, tmp_path):
    with serving(trained, tmp_path / "journal") as service:
        for rows in ([row | {"fraud": None} for row in ROWS[:-1]], ROWS[:-1]):
            assert {service.ask("/append", {"rows": [row]})[0] for row in rows} == {200}
    # The file has meanwhile caught up with half of them.
    LOG[: OLD + 30].write_csv(trained / "later.csv")
    with serving(trained, tmp_path / "journal", "later.csv", SEESAW_TOKEN=TOKEN) as service:
        assert service.ask("/health")[0] == service.ask("/append", {"rows": ROWS})[0] == 401
        assert service.ask("/health", Authorization="Bearer a guess")[0] == 401
        header = {"Authorization": f"Bearer {TOKEN}"}
        assert service.ask("/health", **header)[1]["size"] == len(LOG) - 1
        (found,) = service.ask("/predict", {"rows": ROWS[-1:]}, **header)[1]["predictions"]
    assert found["p_yes"] == pytest.approx(batch(trained)[-1], abs=1e-6)


def test_it_does_not_start_where_that_would_do_harm(service, trained, run, monkeypatch):
    monkeypatch.delenv("SEESAW_TOKEN", raising=False)
    command, log = ("serve", trained / "out", trained / "log.csv"), trained / "log.csv"
    before = log.read_bytes()
    for flags, cure in [
        (("--host", "0.0.0.0"), "SEESAW_TOKEN"),
        (("--port", str(service.port)), "--port"),
        (("--journal", trained / "shared.sqlite"), "other service"),
        (("--journal", log), "--journal"),
    ]:
        status, _, error = run(*command, *flags)
        assert status == 2
        assert cure in " ".join(error.split())
    assert log.read_bytes() == before
