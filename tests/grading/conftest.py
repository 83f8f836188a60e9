import os

import pytest
from fake_llm import FakeLLM
from fake_providers import MODELS, Hosted


@pytest.fixture(autouse=True)
def no_waiting_and_no_real_keys(monkeypatch):
    monkeypatch.setattr("collab_utils.grading.sending.FIRST_WAIT_S", 0.005)
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("COLLAB_ALLOW_HOSTS", raising=False)


@pytest.fixture
def server():
    with FakeLLM() as server:
        yield server


@pytest.fixture
def hosted(monkeypatch):
    for name in MODELS:
        monkeypatch.setenv(f"{name.upper()}_API_KEY", "for-the-imitation")
    monkeypatch.setenv("COLLAB_ALLOW_HOSTS", "127.0.0.1")
    with Hosted() as server:
        yield server
