"""The program that reads a workbook or a parquet file, under a limit on memory.

The libraries allocate whatever a small file asks for, and calamine ends its process when that fails. So they never run
in the caller's process. This file and the readers beside it import nothing of noisecert, so that they start quickly.

The standard input is the task, as a line of JSON, and then the file. Each line of the standard output is a row, as
`[number, cells]`. The last line of the standard error is the outcome.

A reader's `read` gives what it found, the table's height and width, and its rows. It refuses with `sys.exit`.
"""

import json
import runpy
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    task = json.loads(sys.stdin.buffer.readline())
    _limit_memory(task["limits"]["memory"])
    try:
        outcome = _convert(task["kind"], task["options"], task["limits"])
    except SystemExit as refusal:
        outcome = {"refusal": refusal.code}
    except MemoryError:
        outcome = {"is_out_of_memory": True}
    except BaseException as error:  # A panic in Rust is not an `Exception`.
        outcome = {"damage": str(error)}
    sys.stderr.write(f"\n{json.dumps(outcome)}\n")


def _limit_memory(most: int) -> None:
    if sys.platform == "linux":  # Other systems lack this limit, or do not enforce it.
        import resource

        present, _ = resource.getrlimit(resource.RLIMIT_AS)
        most = most if present == resource.RLIM_INFINITY else min(most, present)
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _convert(kind: str, options: dict[str, Any], limits: dict[str, int]) -> dict[str, Any]:
    read = runpy.run_path(str(Path(__file__).with_name(f"{kind}.py")))["read"]
    found, (height, width), rows = read(sys.stdin.buffer.read(), options)
    for unit, count in {"lines": height, "columns": width, "cells": height * width}.items():
        if count > limits[unit]:
            return {"excess": f"spans {count:,} {unit}, past the limit of {limits[unit]:,}"}
    size = 0
    for row in rows:
        line = json.dumps(row, separators=(",", ":"), default=str).encode()
        size += len(line)
        if size > limits["bytes"]:
            return {"excess": f"unpacks to more than the limit of {limits['bytes']:,} bytes"}
        sys.stdout.buffer.write(line + b"\n")
    return dict(found)


if __name__ == "__main__":
    main()
