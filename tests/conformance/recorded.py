"""Loads the cases recorded from Airflow."""

import json
from pathlib import Path


def cases(name):
    return [json.loads(line) for line in Path(__file__).with_name(f"{name}.jsonl").read_text().splitlines()]
