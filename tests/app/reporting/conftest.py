from contextlib import closing

import pytest

from orchard_app.records import Records
from orchard_ingest.stores import open_store


@pytest.fixture
def records(tmp_path):
    with closing(Records(tmp_path)) as opened:
        yield opened


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as opened:
        yield opened
