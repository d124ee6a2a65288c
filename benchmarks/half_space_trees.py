"""The peer of `replay`, with no import of ours: read a file, then score and learn each row."""

import csv
import sys
from pathlib import Path

from river import anomaly, preprocessing

model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
with Path(sys.argv[1]).open(encoding="utf-8") as file:
    for row in csv.DictReader(file):
        values = {tag: float(value) for tag, value in row.items() if tag != "time"}
        model.score_one(values)
        model.learn_one(values)
