import os

import pytest

pytest_plugins = ["tests.support.kafka_fixtures"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A skip means that something could not be installed. CI can install everything, so there it fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped under CI: {report.longrepr}"
    return report
