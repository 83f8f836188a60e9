import json

import pytest

from collab_utils.logs import read_log


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read bytes, text, or records (written as JSON Lines) from a file whose name gives nothing away."""
    path = tmp_path_factory.mktemp("logs") / "log"

    def read(*content, conversation=None):
        if isinstance(content[0], dict | list):
            content = ["".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)]
        path.write_bytes(content[0] if isinstance(content[0], bytes) else content[0].encode("utf-8"))
        return read_log(path, conversation=conversation)

    return read
