import pytest


@pytest.fixture
def hub_at(monkeypatch, tmp_path):
    """Sends the Hub's client, with an empty cache, to that port of this machine."""
    import huggingface_hub.file_download

    # Releases before 1.0 copy the template, and keep sessions that remember being offline.
    reset_sessions = getattr(huggingface_hub.utils, "reset_sessions", lambda: None)

    def point(port):
        address = f"http://127.0.0.1:{port}"
        constants = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_OFFLINE": False,
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in constants.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
            monkeypatch.setattr(huggingface_hub.file_download, name, value, raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        reset_sessions()
        assert huggingface_hub.hf_hub_url("some/model", "file").startswith(address)

    yield point
    reset_sessions()
