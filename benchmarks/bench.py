"""`make bench`: each piece of work beside its peer, as the table of docs/validation.md. Exits 1 if a target is missed.

python benchmarks/bench.py [PART]...
"""

import importlib
import os
import sys

from measure import ROOT

PARTS = {
    "paper_rating": "bench_rating",
    "calibrated_rating": "bench_rating",
    "judging": "bench_judging",
    "example": "bench_workbook",
    "in_lab": "bench_workbook",
    "slider": "bench_workbook",
    "beside_lme4": "bench_workbook",
    "scale": "bench_workbook",
    "replay": "bench_workbook",
}


def main(parts: list[str]) -> int:
    if unknown := set(parts) - PARTS.keys():
        sys.exit(f"No part {', '.join(unknown)}. The parts are {', '.join(PARTS)}.")
    sys.path.append(str(ROOT / "tests"))  # for the fake server
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    print("| Work | Ours | Beside | Result | Target |\n| --- | --- | --- | --- | --- |")
    missed = False
    for part in parts or PARTS:
        for row in getattr(importlib.import_module(PARTS[part]), part)():
            print(row, flush=True)
            missed |= row.met is False
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
