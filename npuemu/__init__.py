"""A cycle-approximate emulator of Huawei Ascend AI cores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from npuemu.errors import UnsupportedError, UsageError

if TYPE_CHECKING:
    from npuemu.advice.record import Advice
    from npuemu.checks.findings import Finding
    from npuemu.chips import Chip, load_chip
    from npuemu.engine.device import Device, current_device
    from npuemu.engine.host import workspace
    from npuemu.engine.launch import KernelError, Launch
    from npuemu.report.html import save_html
    from npuemu.report.perfetto import save_perfetto
    from npuemu.report.saved import load_run, save_run
    from npuemu.report.summary import print_summary
    from npuemu.report.timeline import save_timeline

__version__ = "0.1.0"
__all__ = [
    "Advice",
    "Chip",
    "Device",
    "Finding",
    "KernelError",
    "Launch",
    "UnsupportedError",
    "UsageError",
    "current_device",
    "load_chip",
    "load_run",
    "print_summary",
    "save_html",
    "save_perfetto",
    "save_run",
    "save_timeline",
    "workspace",
]

# Imported on first use, so that `npuemu --help` does not wait for NumPy.
_PACKAGES = ("asc", "cpp", "ops", "testing", "tune")
_HOMES = {
    "Advice": "advice.record",
    "Chip": "chips",
    "Device": "engine.device",
    "Finding": "checks.findings",
    "KernelError": "engine.launch",
    "Launch": "engine.launch",
    "current_device": "engine.device",
    "load_chip": "chips",
    "load_run": "report.saved",
    "print_summary": "report.summary",
    "save_html": "report.html",
    "save_perfetto": "report.perfetto",
    "save_run": "report.saved",
    "save_timeline": "report.timeline",
    "workspace": "engine.host",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _PACKAGES:
            return import_module(f"npuemu.{name}")
        if name in _HOMES:
            return getattr(import_module(f"npuemu.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'npuemu' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, *_PACKAGES]
