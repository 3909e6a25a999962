import os

import pytest

PROVIDER_VARIABLES = (
    "OPENAI_",
    "AZURE_OPENAI_",
    "ANTHROPIC_",
    "GOOGLE_",
    "GEMINI_",
    "OPENROUTER_",
    "OLLAMA_",
)


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """Hide the developer's own keys and addresses."""
    for name in list(os.environ):
        if name.startswith(PROVIDER_VARIABLES):
            monkeypatch.delenv(name)
