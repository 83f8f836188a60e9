import json
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from studies import write

from collab_utils import InputError
from collab_utils.study.tables.grid import CELLS, COLUMNS, FILE_BYTES, MB, ROWS, UNPACKED_BYTES

# The cap is set after the imports, as room to grow, since what libraries reserve differs from machine to machine.
CAPPED = """
import json, resource, sys
import openpyxl, pyarrow.parquet
from collab_utils.study.loading import check_study

with open("/proc/self/statm", encoding="ascii") as usage:
    cap = int(usage.read().split()[0]) * resource.getpagesize() + 400_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(json.dumps([check_study(path).problems for path in sys.argv[1:]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_a_file_over_a_limit_is_refused_within_a_cap_on_memory(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(FILE_BYTES + MB)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.filelist[0].file_size = 2 * UNPACKED_BYTES
    repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 5_000), ["x" * MB])
    pq.write_table(pa.table({"a": repeated}), tmp_path / "bomb.parquet", store_schema=False)
    pq.write_table(pa.table({"a": pa.nulls(ROWS + 1)}), tmp_path / "long.parquet")
    files = {
        "wide.csv": "," * COLUMNS + "x",
        "ragged.csv": "a\n" * 20_000 + ("," * 4_000 + "x\n") * 2,
        "endless.csv": "," * (CELLS + 1) + "x",
        "deep.json": "[" * 100_000,
        "study/study.toml": "#" * 2 * MB,
    }
    write(tmp_path, files)
    expected = {
        "big.csv": "over the limit of 500 MB",
        "bomb.xlsx": "unpacked, over the limit",
        "bomb.parquet": "unpacked, over the limit",
        "long.parquet": "5,000,000 rows",
        "wide.csv": "5,000 columns",
        "ragged.csv": "50,000,000 cells",
        "endless.csv": "50,000,000 cells",
        "deep.json": "nested too deeply",
        "study": "over the limit of 1 MB",
    }
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")  # the default reserves a gigabyte of addresses
    command = [sys.executable, "-c", CAPPED, *(str(tmp_path / name) for name in expected)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert result.returncode == 0, result.stderr
    for message, (problem,) in zip(expected.values(), json.loads(result.stdout), strict=True):
        assert message in problem


def test_rows_of_text_are_counted_as_they_are_read(lone, monkeypatch):
    monkeypatch.setattr("collab_utils.study.tables.grid.ROWS", 10)
    with pytest.raises(InputError, match="limit of 10 rows"):
        lone("human_id,agent_id,score\n" + "h,a,1\n" * 10)
