import pytest

from tests.faces.web.serving import Server


@pytest.fixture
def server(macbook):
    macbook.configure('[[checks]]\nname = "백업"\nevery = "1d"\n')
    server = Server(macbook)
    server.start()
    server.logged = lambda: macbook.rows("notify", "recent", "--json", "--limit", 100)
    yield server
    server.stop()
