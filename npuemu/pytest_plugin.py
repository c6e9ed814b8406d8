"""The pytest plugin. Every run of pytest loads it, so it imports the emulator only when a flag or a fixture asks."""

from __future__ import annotations

import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from npuemu.errors import UsageError

if TYPE_CHECKING:
    from npuemu.engine.device import Device
    from npuemu.testing.case import Case
    from npuemu.testing.guard import Guard
    from npuemu.testing.tally import Tally

TOLERANCE = 0.02
MAX_REPORTS = 20
"""Failures for which one process leaves a report. Each takes a second or so to draw."""

_SETTINGS = ("chip", "check", "timing_only", "l2", "max_steps", "trace", "tolerance")
_CASE = pytest.StashKey["Case"]()
_REPORTS = pytest.StashKey[int]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("npuemu", "the Ascend NPU emulator").addoption
    add("--npuemu", action="store_true", help="run pyasc tests on the emulator: `import asc` gives npuemu.asc")
    add("--npuemu-chip", metavar="NAME|FILE", help="the chip of npu_device; with --npuemu it overrides set_platform")
    add(
        "--npuemu-check",
        choices=("off", "default", "strict"),
        help="the checks of npu_device (default: strict), and with --npuemu of every other launch (default: default)",
    )
    add("--npuemu-update", action="store_true", help="record the cycle baselines of the tests that run and pass")
    add("--npuemu-reports", metavar="DIR", help="where failures leave their reports (default: in pytest's cache)")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The first moment at which the flag is known, and the last before a conftest.py imports `asc`."""
    options = early_config.known_args_namespace
    if not (options.npuemu or options.npuemu_chip):
        return
    from npuemu.chips import load_chip
    from npuemu.engine.device import Overrides, overriding
    from npuemu.testing.alias import asc_alias
    from npuemu.testing.torch_device import npu_as_cpu

    try:
        chip = load_chip(options.npuemu_chip) if options.npuemu_chip else None
    except UsageError as error:
        raise pytest.UsageError(f"--npuemu-chip: {error}") from None
    if options.npuemu:
        stack = ExitStack()
        early_config.add_cleanup(stack.close)
        for context in (asc_alias(), npu_as_cpu(), overriding(Overrides(chip, check=options.npuemu_check))):
            stack.enter_context(context)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"npuemu({', '.join(_SETTINGS)}): settings of npu_device and npu_baseline")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Controller(config))


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """A marker that sets up the device implies it, or the test would run on another chip than it names."""
    marks = metafunc.definition.iter_markers("npuemu")
    if "npu_device" not in metafunc.fixturenames and any(m.args or m.kwargs.keys() - {"tolerance"} for m in marks):
        metafunc.fixturenames.append("npu_device")


@pytest.fixture
def npu_chip(request: pytest.FixtureRequest) -> Any:
    """The chip of `npu_device`. Parametrise it, or override it with a fixture of your own, to test several."""
    from npuemu.chips import DEFAULT_CHIP

    named = getattr(request, "param", None) or _settings(request.node).get("chip")
    return named or request.config.getoption("npuemu_chip") or DEFAULT_CHIP


@pytest.fixture
def npu_device(request: pytest.FixtureRequest, npu_chip: Any) -> Iterator[Device]:
    """An emulated chip that takes the test's launches. Its checks are strict, so a warning fails the test."""
    from npuemu.engine.device import Device, Overrides, overriding

    settings = {"check": request.config.getoption("npuemu_check") or "strict", **_settings(request.node)}
    settings["chip"] = getattr(request, "param", npu_chip)
    settings.pop("tolerance", None)
    with ExitStack() as stack:
        if request.config.getoption("npuemu"):
            stack.enter_context(overriding(Overrides()))  # what a test names for itself wins over the options
        device = Device(**settings)
    with _watched(request.node), device:
        yield device


@pytest.fixture
def npu_baseline(request: pytest.FixtureRequest, npu_device: Device) -> Guard:
    """Fails the test if its launches take more cycles than its baseline. Call it to choose which launches count."""
    from npuemu.testing.baselines import SUFFIX
    from npuemu.testing.guard import Guard

    item = request.node
    case: Case = item.stash[_CASE]
    tolerance, updates = _settings(item).get("tolerance", TOLERANCE), request.config.getoption("npuemu_update")
    case.guard = Guard(item.path.with_suffix(SUFFIX), item.getmodpath(), tolerance, updates, case.remarks.append)
    return case.guard


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    with ExitStack() as stack:
        if item.config.getoption("npuemu"):
            stack.enter_context(_watched(item))
        yield
    if _CASE in item.stash:
        del item.stash[_CASE]  # items outlive their tests, and a launch's trace is large


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    __tracebackhide__ = True
    outcome = yield
    guard = item.stash[_CASE].guard if _CASE in item.stash else None
    if guard and not guard.was_called and not outcome.excinfo:
        try:
            guard()
        except (AssertionError, UsageError) as error:
            outcome.force_exception(pytest.fail.Exception(str(error), pytrace=False))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Attributes of a report reach the controller of pytest-xdist, so the news travel on it."""
    outcome = yield
    if _CASE not in item.stash or outcome.excinfo:
        return
    case, report = item.stash[_CASE], outcome.get_result()
    report.npuemu = case.news(item.config.rootpath)
    if report.when != "teardown" and case.launch and (where := _report(item, case, report)):
        report.npuemu["report"] = where


class _Controller:
    """Hears of every test, in whichever process it ran."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._tally: Tally | None = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if news := getattr(report, "npuemu", None):
            from npuemu.testing.tally import Tally

            self._tally = self._tally or Tally()
            self._tally.add(report.nodeid, report.passed, news)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._tally and self._config.getoption("npuemu_update") and not self._tally.update(self._config.rootpath):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._tally:
            terminalreporter.section("npuemu")
            for line in self._tally.lines():
                terminalreporter.line(line)


@contextmanager
def _watched(item: pytest.Item) -> Iterator[None]:
    from npuemu.testing.case import Case

    if _CASE in item.stash:
        yield
        return
    item.stash[_CASE] = case = Case()
    with case.watched():
        yield


def _settings(item: pytest.Item) -> dict[str, Any]:
    """The keywords of the test's `npuemu` markers. Those nearest to it win."""
    settings: dict[str, Any] = {}
    for marker in item.iter_markers("npuemu"):
        if marker.args or marker.kwargs.keys() - set(_SETTINGS):
            given = ", ".join(map(repr, (*marker.args, *sorted(marker.kwargs.keys() - set(_SETTINGS)))))
            raise UsageError(f"the npuemu marker takes the keywords {', '.join(_SETTINGS)}; it was given {given}")
        settings = {**marker.kwargs, **settings}
    return settings


def _report(item: pytest.Item, case: Case, report: pytest.TestReport) -> str | None:
    """Leave the report of a failure and say where it is, or remove that of a test which now passes."""
    from npuemu.testing.case import leave_report, remove_report, report_folder

    config = item.config
    if given := config.getoption("npuemu_reports"):
        parent = config.invocation_params.dir / given
    elif hasattr(config, "cache"):
        try:
            parent = config.cache.mkdir("npuemu")
        except OSError as error:
            return f"no report: {error}; choose a folder with --npuemu-reports" if report.failed else None
    elif report.failed:
        parent = Path(tempfile.mkdtemp(prefix="npuemu-"))
    else:
        return None
    folder = report_folder(parent, item.nodeid)
    remove_report(folder)
    if not (report.failed and case.launch):
        return None
    config.stash[_REPORTS] = config.stash.get(_REPORTS, 0) + 1
    if config.stash[_REPORTS] > MAX_REPORTS:
        return f"no report, after {MAX_REPORTS} others; run it alone for one"
    try:
        leave_report(folder, case.launch, report.longreprtext)
    except Exception as error:  # which must not hide the test's own failure, or end the run
        return f"its report in {folder} is incomplete: {error}"
    return f"report in {folder}"
