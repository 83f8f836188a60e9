"""Importing this loads what a live run loads on first use, so that processes forked afterwards start at once."""

import importlib
import tempfile
from pathlib import Path

from studies import judged, write_gradable

from collab_utils.grading import provider

provider.load()
for name in ("filelock", "litellm.proxy._types", "openai.resources.chat", "test_survival"):
    importlib.import_module(name)
with tempfile.TemporaryDirectory() as folder:  # a price is estimated, which takes the tokenizer and the price list
    judged(write_gradable(Path(folder), ["work"], ['"openai/judge"']), live=False)
