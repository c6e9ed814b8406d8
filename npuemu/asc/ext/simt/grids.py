"""A pure SIMT launch: a grid of blocks, each of which is one call on a vector core."""

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from npuemu.asc.arguments import whole
from npuemu.asc.decorator import _is_constexpr
from npuemu.asc.ext.simt.blocks import Call, bind, block_shape, dimensions, require_simt
from npuemu.asc.ext.simt.shared_ub import SharedUb
from npuemu.asc.ext.simt.values import typed
from npuemu.asc.program import HOST, running
from npuemu.asc.structs import Struct
from npuemu.asc.tensors import GlobalAddress
from npuemu.engine.core import Core
from npuemu.engine.device import launch
from npuemu.engine.host import HostArray, host_array
from npuemu.engine.launch import Launch
from npuemu.engine.simulation import Mix
from npuemu.errors import UsageError
from npuemu.trace.source import Site, Sites

if TYPE_CHECKING:
    from npuemu.asc.ext.simt.functions import Function


class _Grid:
    """What a device launches."""

    def __init__(
        self, function: "Function", grid: Any, threads: Any, ub_bytes: int, given: inspect.BoundArguments
    ) -> None:
        self._function, self._threads, self._given = function, threads, given
        self._grid, self._ub_bytes = dimensions(grid, "the size of a grid"), whole(ub_bytes, "the dynamic UB size")
        if self._ub_bytes < 0:
            raise UsageError(f"the dynamic UB size cannot be {ub_bytes}")
        self.name, self.blocks, self.mix = function.name, self._grid.size, Mix(0, 1)
        self.sites = Sites()
        self.definition = self.sites.number(Site(*function.line))
        arrays: dict[str, HostArray] = {}
        self.arrays: Mapping[str, HostArray] = arrays
        for name, value in given.arguments.items():
            if _is_constexpr(given.signature.parameters[name].annotation):
                continue
            if array := host_array(name, value):
                arrays[name] = array
            elif isinstance(value, Struct):
                given.arguments[name] = value._copy(on_core=True)
            elif isinstance(value, int | float | np.generic):
                given.arguments[name] = typed(value)
            else:
                raise UsageError(
                    f"`{name}` of `{self.name}` is a {type(value).__name__}; a launch takes NumPy arrays, CPU torch "
                    "tensors, numbers and Structs, and anything else only as a parameter annotated asc.ConstExpr"
                )

    def run_on(self, core: Core) -> None:
        simulation = core.simulation
        try:
            require_simt(simulation.chip)
            shape, ub = block_shape(self._function, self._threads), SharedUb().on(core)
            ub.dynamic_bytes = self._ub_bytes
            addresses = {name: GlobalAddress(simulation.arguments[name], 0, a.dtype) for name, a in self.arrays.items()}
            given = inspect.BoundArguments(self._given.signature, self._given.arguments | addresses)
            work = Call(core, self._function, shape, self._grid, given, ub).work
        except Exception:
            simulation.culprit = core.scene, self.definition, ()
            raise
        work.site = core.scene.exit_site = self.definition
        work.is_of_grid = True
        core.issue(work)


def launch_grid(function: "Function", grid: Any, threads: Any, ub_bytes: int, /, *args: Any, **kwargs: Any) -> Launch:
    if running.get() is not HOST:
        raise UsageError(f"a kernel cannot launch another; write simt.vf_call({function.name}, threads, ...)")
    return launch(_Grid(function, grid, threads, ub_bytes, bind(function, args, kwargs)))
