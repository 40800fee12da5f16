#!/usr/bin/env python3
"""Generates analysis/src/prices/table.tsv from the installed genai-prices package.

    pip install --upgrade genai-prices && .ci/update_prices.py

The package's data is written out in the form of the project's data file, and converted by the same
code that reads a user's `price_file`.
"""

import dataclasses
import datetime
import decimal
import importlib
import importlib.metadata
import json
import os
import subprocess
import tempfile
from pathlib import Path


def as_json(value: object) -> object:
    """What the data file holds for a value that `json` cannot write by itself."""
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        fields = vars(value)
    return {name.rstrip("_"): item for name, item in fields.items() if item is not None}


def main() -> None:
    providers = importlib.import_module("genai_prices.data").providers
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.json")
        data.write_text(json.dumps(providers, default=as_json))
        settings = {
            "PRICES_FILE": str(data),
            "PRICES_VERSION": importlib.metadata.version("genai-prices"),
            "PRICES_DAY": datetime.datetime.now(datetime.UTC).date().isoformat(),
        }
        cargo = os.environ.get("CARGO", "cargo")
        command = [cargo, "test", "--lib", "generate_the_price_table", "--", "--ignored"]
        subprocess.run(
            command, cwd=Path(__file__).parent.parent, env=os.environ | settings, check=True
        )


if __name__ == "__main__":
    main()
