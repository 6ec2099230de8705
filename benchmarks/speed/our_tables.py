"""Every feature that Seesaw's paths offer, alone in a process: TABLES EXAMPLES.csv LABEL THREADS

The time includes finding the schema and reading the files, which the peer is spared.
"""

import json
import sys
import time

import seesaw
from seesaw.data.io.database.examples import training_examples
from seesaw.features.tables.channels import Channels
from seesaw.features.tables.paths import features_of, paths_of
from seesaw.features.tables.totals import path_table
from seesaw.runtime import Runtime

folder, path, label, threads = sys.argv[1:]
runtime, started, count = Runtime(int(threads)), time.perf_counter(), 0
with runtime.limit_threads():
    unused = dict.fromkeys(("split", "forecast", "entity", "horizon"))
    asked = training_examples(seesaw.read_database(folder), path, label, **unused)
    channels = Channels(asked.database, {}, runtime)
    for number, route in enumerate(paths_of(asked, asked.cutoffs.max(), channels, None)):
        if features := list(features_of(number, route)):
            count += path_table(asked, route, features, channels).shape[1]
print(json.dumps({"seconds": time.perf_counter() - started, "features": count}))
