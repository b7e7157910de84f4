from tests.engine.conftest import database_url, world  # noqa: F401
