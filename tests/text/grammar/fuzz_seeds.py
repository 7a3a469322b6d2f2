"""Writes first inputs for schema_fuzz into FOLDER/schema. Run it with PYTHONPATH=tests."""

import json
import sys
from pathlib import Path

from text.grammar.schemas import SCHEMAS


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (schema, _) in SCHEMAS.items():
        (folder / f"{name}.json").write_text(json.dumps(schema, separators=(",", ":")))
        if isinstance(schema, dict) and "pattern" in schema:
            (folder / f"{name}.pattern").write_text(schema["pattern"], "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1], "schema"))
