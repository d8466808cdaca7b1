import pytest

pytest.register_assert_rewrite("tests.space", "tests.virtual.cluster")

from tests.selection import pytest_addoption, pytest_collection_modifyitems, pytest_terminal_summary  # noqa: E402, F401
from tests.virtual.fixtures import crds, pytest_pyfunc_call, space, virtual_clock  # noqa: E402, F401

collect_ignore = ["nodes"]
