import pytest

from tests.faces.web.serving import Server


@pytest.fixture
def server(macbook):
    """macbook's HTTP server, started."""
    server = Server(macbook)
    server.start()
    yield server
    server.stop()
