import pytest
from documents.in_worker import under_limits

from collab_utils.documents import extract, libreoffice, limits, worker


@pytest.fixture(autouse=True)
def libreoffice_only_on_request(request, monkeypatch):
    if "with_libreoffice" not in request.fixturenames:
        monkeypatch.setattr(libreoffice, "program", lambda: None)


@pytest.fixture(autouse=True)
def limits_reach_the_worker(monkeypatch):
    ask = worker._Worker.ask

    def ask_under_limits(self, job, arguments):
        settings = {name: value for name, value in vars(limits).items() if name.isupper()}
        return ask(self, under_limits, (settings, job, arguments))

    monkeypatch.setattr(worker._Worker, "ask", ask_under_limits)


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
