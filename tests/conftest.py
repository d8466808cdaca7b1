import pytest

pytest.register_assert_rewrite("tests.space", "tests.virtual.cluster")

from tests.virtual.fixtures import crds, pytest_pyfunc_call, space, virtual_clock  # noqa: E402, F401
