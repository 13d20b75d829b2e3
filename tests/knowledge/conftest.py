from contextlib import closing

import pytest
from support.site import Site


@pytest.fixture
def site():
    with closing(Site()) as opened:
        yield opened
