"""Making torch's device "npu" mean the CPU, for suites that were written for a card."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any
from unittest.mock import patch

_NPU = re.compile(r"npu(:\d+)?")


class _AfterImport(MetaPathFinder):
    """Tells of torch once it is imported, so that a suite that has no use for it never waits for it."""

    def __init__(self, tell: Callable[[Any], None]) -> None:
        self._tell = tell
        self._is_finding = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "torch" or self._is_finding:
            return None
        with patch.object(self, "_is_finding", True):
            spec: Any = find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                execute(module)
                self._tell(module)

            spec.loader.exec_module = execute_and_tell
        return spec if isinstance(spec, ModuleSpec) else None


@contextmanager
def npu_as_cpu() -> Iterator[None]:
    """Within the block, tensors made on "npu" or moved there are CPU tensors, and `torch_npu` can be imported."""
    npu = ModuleType("torch_npu.npu")
    vars(npu).update(
        is_available=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        set_device=lambda device: None,
        synchronize=lambda device=None: None,  # a launch is complete when it returns
        empty_cache=lambda: None,
    )
    stand_in = ModuleType("torch_npu")
    stand_in.__spec__ = ModuleSpec("torch_npu", None)
    vars(stand_in).update(npu=npu)

    with ExitStack() as stack:

        def adapt(torch: Any) -> None:
            stack.enter_context(patch.object(torch, "npu", npu, create=True))
            stack.enter_context(patch.object(torch.Tensor, "npu", lambda self, *_, **__: self.clone(), create=True))
            stack.enter_context(_renaming_mode(torch))

        _put(stack, sys.modules, "torch_npu", stand_in)
        _put(stack, os.environ, "TORCH_DEVICE_BACKEND_AUTOLOAD", "0")  # or torch would load a real torch_npu
        if torch := sys.modules.get("torch"):
            adapt(torch)
        else:
            sys.meta_path.insert(0, finder := _AfterImport(adapt))
            stack.callback(sys.meta_path.remove, finder)
        yield


def _put(stack: ExitStack, mapping: Any, key: str, value: object) -> None:
    if key in mapping:
        stack.callback(mapping.__setitem__, key, mapping[key])
    else:
        stack.callback(mapping.pop, key, None)
    mapping[key] = value


def _renaming_mode(torch: Any) -> Any:
    card = torch.device("cpu")  # known by its identity

    def is_npu(value: object) -> bool:
        return value is card or (isinstance(value, str) and bool(_NPU.fullmatch(value)))

    def call(self: object, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if not any(map(is_npu, (*args, *kwargs.values()))):
            return function(*args, **kwargs)
        if function is torch.device:
            return card
        if function is torch.Tensor.to:
            kwargs["copy"] = True  # as a move to a card is, so that a kernel cannot change the host's tensor
        return function(
            *("cpu" if is_npu(value) else value for value in args),
            **{name: "cpu" if is_npu(value) else value for name, value in kwargs.items()},
        )

    return type("NpuAsCpu", (torch.overrides.TorchFunctionMode,), {"__torch_function__": call})()
