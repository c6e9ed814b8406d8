"""The words for a C++ process that could not go on. runtime/signals.cpp names the causes."""

from typing import NoReturn

from npuemu.asc.program import HOST, running
from npuemu.errors import Fault

_POINTER = "check the pointer and the index on this line"
_CAUSES = {
    "access": ("accessed the address {address:#x}, where it has no memory", _POINTER),
    "device-pointer": ("used the device pointer {address:#x} on the host", "move the data with aclrtMemcpy"),
    "stack": ("overflowed its stack", "look for endless recursion or a very large local array"),
    "division": ("divided an integer by zero", "guard the division"),
    "abort": ("was aborted", "look at what it printed last"),
    "assert": ("failed the assertion `{detail}`", "look at the values that it tests"),
    "trap": ("reached a trap or an illegal instruction", "check that each function returns its value"),
    "exception": ("threw an exception that nothing caught{colon}{detail}", "catch it or remove its cause"),
    "exit": ("called exit()", "return from the kernel instead"),
}


def crashed(cause: str, address: int, detail: bytes) -> NoReturn:
    if cause == "silence":
        raise Fault(
            "endless-loop",
            f"this code has run for {address} seconds of CPU time without one Ascend C call",
            "check that its loop can end; one that waits for another core must poll with GetValue",
        )
    is_host = running.get() is HOST
    what, fix = _CAUSES[cause]
    if cause == "access" and not is_host:
        fix += "; a kernel cannot reach host memory"
    what = what.format(address=address, detail=detail.decode(errors="replace"), colon=": " * bool(detail))
    raise Fault("crash", f"the {'program' if is_host else 'kernel'} {what}", fix)
