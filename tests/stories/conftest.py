"""Fixtures that several files of stories share."""

import pytest

from tests.virtual.fleet import Fleet


@pytest.fixture
def fleet(space, virtual_clock):
    with Fleet(space).wired() as fleet:
        yield fleet
        virtual_clock.run(fleet.close())
