import gc
import os
import signal
import tempfile
import threading
from pathlib import Path

import pytest

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or importing litellm downloads a price list
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tests run side by side, and idle BLAS threads spin
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(Path(tempfile.gettempdir(), "collab-hypothesis")))

# A shell that starts the tests in the background has them ignore Ctrl-C, and the runs that they interrupt would too.
if threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks through all that the tests have imported


@pytest.fixture
def in_process():
    """Whatever notebooks a test sets off run in this process."""
    from kernels import in_this_process

    with in_this_process():
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and sample files with known answers."""
    if not os.environ.get("COLLAB_SHARED"):
        pytest.skip("COLLAB_SHARED does not name the folder of public data with known answers")
    return Path(os.environ["COLLAB_SHARED"])
