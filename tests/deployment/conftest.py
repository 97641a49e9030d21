import pytest
from click.testing import CliRunner

from orchard_app.cli import main
from tests.edge_node.conftest import dead_url, no_credentials  # noqa: F401


@pytest.fixture
def orchard():
    """Runs the command, and checks its exit code."""

    def run(*arguments, exit_code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return run
