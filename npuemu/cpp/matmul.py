"""The Matmul object as C++ drives it: registered by one macro, tiled from raw bytes, and stepped by `Iterate`."""

import struct
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, cast

from npuemu import asc
from npuemu.asc import adv
from npuemu.asc.adv.matmul_cube import Owner
from npuemu.asc.adv.matmul_links import DirectLink, Link
from npuemu.asc.adv.matmul_setup import Registration
from npuemu.asc.program import BodyEnded
from npuemu.asc.structs import plain_fields
from npuemu.cpp.library import unpacked
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.hardware import CoreKind

_FIRST_DIRECT = 4
"""The owner's number of a core's first direct object, after those of any served ones."""


@dataclass
class _Direct:
    link: Link | None = None
    count: int = 0


class Matmul(adv.Matmul):
    """With `is_direct` it is a MatmulImpl, which needs no registration and does nothing on a vector core."""

    _passes = range  # the C++ has a loop of its own
    _steps: Generator[Any, None, None] | None = None

    def __init__(
        self,
        a: adv.MatmulType,
        b: adv.MatmulType,
        c: adv.MatmulType,
        bias: adv.MatmulType,
        config: adv.MatmulConfig,
        is_direct: bool,
        static: bytes | None = None,
        l1_size: int = 0,
    ) -> None:
        if config.enable_mix_dual_master:
            raise UnsupportedError("npuemu does not emulate a Matmul with enableMixDualMaster")
        super().__init__(a, b, c, bias, config)
        self._is_direct = is_direct
        self._fixed: dict[str, int] = {}
        if static:
            for tiling in (
                adv.get_matmul_api_tiling(config, a, b, c, bias, l1_size),
                unpacked(adv.MatmulApiStaticTiling, static),
            ):
                self._fixed |= {name: size for name, size in plain_fields(tiling).items() if size != -1}
        if is_direct or not self._program.kernel.mix.vector:
            self._connect_directly()

    def register(self, pipe: asc.TPipe, workspace: asc.GlobalAddress | None) -> None:
        if self._registration:
            return
        if workspace is None:
            raise Fault(
                "null-pointer",
                "a Matmul that a cube core serves needs the system's workspace, and this launch has none",
                "mark the kernel's workspace parameter __kfc_workspace__, or define ASCENDC_CUBE_ONLY",
            )
        adv.register_matmul(pipe, workspace, self)

    def register_and_serve(self, pipe: asc.TPipe, workspace: asc.GlobalAddress | None) -> None:
        """A cube core serves at once, since its process must still be there to run callbacks."""
        try:
            self.register(pipe, workspace)
        except BodyEnded:
            self._program.at_exit.pop()()
            raise

    def set_user_word(self, tiling_ptr: int) -> None:
        """`SetUserDefInfo`, which takes any number."""
        self._callbacks = self._callbacks._replace(tiling_ptr=tiling_ptr)

    def join(self, first: "Matmul") -> None:
        """The objects of one REGIST_MATMUL_OBJ share the first one's way to the cube."""
        if not self._registration:
            shared = first._registered()
            self._registration = replace(shared, owner=Owner(shared.owner.sub_block, self._next_number()))

    def start(self, data: bytes | None) -> None:
        """`Init`. What a static tiling has fixed replaces the run-time tiling's."""
        if data is None and not self._fixed.get("single_core_m"):
            raise Fault(
                "null-pointer",
                "this Matmul's tiling is null, and its config is not a complete static tiling",
                "pass a TCubeTiling, or give GetMatmulApiTiling a config with all six sizes",
            )
        fields = plain_fields(unpacked(adv.TCubeTiling, data)) if data else {}
        self.init(adv.TCubeTiling(**{k: v for k, v in (fields | self._fixed).items() if k != "mx_type_para"}))

    def step(self, en_partial_sum: bool, sync: bool, sums: asc.LocalTensor | None = None) -> bool:
        """`Iterate`: compute the next tile, or say that none is left. Any change to the product starts again."""
        steps = self._steps or cast(Generator[Any, None, None], self.iterate(en_partial_sum, sync, sums))
        self._steps = None if next(steps, None) is None else steps
        return self._steps is not None

    def packed_offset(self) -> bytes:
        return struct.pack("<5i", *(number.known() for number in self.get_offset_c()))

    def end(self) -> None:
        self._abandon_steps()
        super().end()

    def _changed(self) -> None:
        super()._changed()
        self._abandon_steps()

    def _abandon_steps(self) -> None:
        if self._steps:
            self._steps.close()
            self._steps, self._is_looping = None, False

    def _connect_directly(self) -> None:
        program = self._program
        if not program.kernel.mix.cube:
            raise Fault(
                "wrong-core",
                f"a Matmul needs a cube core, and a launch of type {program.kernel.kernel_type.name} has none",
                "declare the kernel __cube__ or __mix__(1, 2)",
            )
        direct = program.state(_Direct)
        direct.link = direct.link or (DirectLink if program.kind is CoreKind.CUBE else Link)(program)
        self._registration = Registration(Owner(0, self._next_number()), direct.link, None)

    def _next_number(self) -> int:
        direct = self._program.state(_Direct)
        direct.count += 1
        return _FIRST_DIRECT + direct.count
