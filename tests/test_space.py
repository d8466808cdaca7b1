"""Waiting for a condition."""

import pytest

from tests.space import eventually, eventually_passes

pytestmark = pytest.mark.usefixtures("virtual_clock")


@pytest.mark.parametrize("result", [None, False, []])
async def test_a_check_that_gives_nothing_has_not_succeeded(result):
    async def check():
        return result

    with pytest.raises(AssertionError, match="check still gave"):
        await eventually(check)


async def test_assertions_may_not_return_a_result_that_would_be_ignored():
    async def check():
        return False

    with pytest.raises(TypeError, match="use `eventually`"):
        await eventually_passes(check)
