import pytest

try:
    from hypothesis import HealthCheck, settings
except ImportError:  # the oracles' environment has no use for it
    pass
else:
    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=30,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """An oracle that is missing must not look like one that agrees."""
    report = yield
    if report.skipped and item.get_closest_marker("oracle"):
        report.outcome = "failed"
    return report
