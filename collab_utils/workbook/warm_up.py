"""What most notebooks import. A kernel loads this while the notebook before its own is still running."""

# ruff: noqa: F401
import matplotlib.backends.backend_pdf
import matplotlib.pyplot
import pyarrow.parquet
import scipy.stats

import collab_utils.workbook.notebook
