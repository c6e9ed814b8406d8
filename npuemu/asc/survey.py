"""What a kernel contains, which pyasc decides from the whole compiled code before the launch."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npuemu.asc.decorator import JITFunction


def called_names(function: "JITFunction", constants: Mapping[str, Any]) -> set[str]:
    """The names that a kernel, and the jit functions that it reaches, mention."""
    names: set[str] = set()
    seen, pending = {function}, [function]
    while pending:
        fn = pending.pop().fn
        names.update(fn.__code__.co_names)
        for name in fn.__code__.co_names:
            if isinstance(callee := fn.__globals__.get(name), type(function)) and callee not in seen:
                seen.add(callee)
                pending.append(callee)
    return names
