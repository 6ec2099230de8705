"""Every feature that Seesaw's paths offer, alone in a process: TABLES EXAMPLES.csv LABEL THREADS

The time includes finding the schema and reading the files, which the peer is spared.
"""

import json
import sys
import time

import seesaw
from seesaw.data.questions.asking import DatabaseQuestion
from seesaw.data.questions.examples import training_examples
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.routes import paths_of
from seesaw.runtime import Runtime

folder, path, label, threads = sys.argv[1:]
runtime, started, count = Runtime(int(threads)), time.perf_counter(), 0
with runtime.limit_threads():
    asked = training_examples(seesaw.read_database(folder), DatabaseQuestion(path, label))
    channels = Channels.of(asked, {}, runtime)
    for number, route in enumerate(paths_of(asked, asked.cutoffs.max(), channels, None)):
        if features := list(route.features(number)):
            count += route.matrix(asked, features, channels).shape[1]
print(json.dumps({"seconds": time.perf_counter() - started, "features": count}))
