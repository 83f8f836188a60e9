import pytest

from collab_utils.documents import extract, libreoffice


@pytest.fixture(autouse=True)
def libreoffice_only_on_request(request, monkeypatch):
    if "with_libreoffice" not in request.fixturenames:
        monkeypatch.setattr(libreoffice, "program", lambda: None)


@pytest.fixture
def with_libreoffice():
    if libreoffice.program() is None:
        pytest.skip("LibreOffice is not installed")


@pytest.fixture
def read(tmp_path):
    """Save bytes under a name and extract that file."""

    def save_and_extract(name, data, **options):
        (tmp_path / name).write_bytes(data)
        return extract(tmp_path / name, **options)

    return save_and_extract
