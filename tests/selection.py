"""Which tests `make test` runs, and which failures may have a second run."""

from pathlib import Path

import pytest

_ON_A_REAL_CONTROL_PLANE = [Path(__file__).with_name(each) for each in ("e2e", "sandbox")]


def pytest_addoption(parser):
    parser.addoption(
        "--reruns-to",
        type=Path,
        metavar="FILE",
        help="list the failed tests in this file, provided that all are marked as sensitive to load",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_real = any(map(item.path.is_relative_to, _ON_A_REAL_CONTROL_PLANE))
        if (is_real and not item.get_closest_marker("quick")) or item.get_closest_marker("long"):
            item.add_marker("full")


def pytest_terminal_summary(terminalreporter, exitstatus, config):
    failures = [each for outcome in ("failed", "error") for each in terminalreporter.stats.get(outcome, ())]
    file = config.getoption("reruns_to")
    if file and exitstatus == pytest.ExitCode.TESTS_FAILED:
        if all("load_sensitive" in each.keywords for each in failures):
            file.write_text("".join(f"{name}\n" for name in sorted({each.nodeid for each in failures})))
