"""The conftest.py of a suite written for pyasc, which knows nothing of npuemu."""

import pytest
from asc.runtime import config


def pytest_addoption(parser):
    parser.addoption("--backend", default=config.Backend.Model)
    parser.addoption("--platform", default=config.Platform.Ascend910B2)


@pytest.fixture(autouse=True, scope="session")
def platform(pytestconfig):
    config.set_platform(pytestconfig.getoption("--backend"), pytestconfig.getoption("--platform"))
