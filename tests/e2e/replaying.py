"""Running tests of `tests/stories` on the real control plane too, which keeps the virtual one honest."""

import pytest


def quick(story):
    return _case(story, pytest.mark.quick)


def replayed(*stories):
    """Gives a test each `story` in turn, with its marks."""
    return pytest.mark.parametrize("story", [_case(each) if callable(each) else each for each in stories])


def _case(story, *marks):
    own = [getattr(pytest.mark, each.name)(*each.args) for each in getattr(story, "pytestmark", ())]
    return pytest.param(story, id=story.__name__.removeprefix("test_"), marks=[*own, *marks])
