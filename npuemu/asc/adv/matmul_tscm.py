"""A vector core's copies into TSCM, which its cube core makes. Data from UB travels through the workspace."""

from functools import partial

from npuemu.asc.adv.matmul_cube import Owner
from npuemu.asc.adv.matmul_job import global_view
from npuemu.asc.adv.matmul_links import Link, Request
from npuemu.asc.adv.matmul_staging import Staging
from npuemu.asc.copies import data_copy
from npuemu.asc.program import running
from npuemu.asc.tensors import BaseTensor, GlobalTensor, LocalTensor
from npuemu.asc.tscm import Extent, reach
from npuemu.isa.hardware import Space


def fill_tscm(link: Link, staging: Staging, dst: LocalTensor, src: BaseTensor, extent: Extent) -> None:
    program = link.program
    owner = Owner(program.core.sub_block, 0)
    if isinstance(src, LocalTensor):
        link.settle(owner)  # the cube may still be reading the last one
        src = staging.store("TSCM", src, reach(src, extent))
    program.core.clock += program.chip.queue_call_cycles
    link.send(Request(owner, [], fill=partial(_copy, dst._view(), global_view(src), extent)))


def _copy(dst: LocalTensor, src: GlobalTensor, extent: Extent) -> int:
    """On the cube core. The vector core has gone on, and may have freed the buffer by now."""
    program, (start, end) = running.get(), dst.extent
    dst.memory, dst.slot = program.core.memories[Space.L1], None
    program.place(Space.L1, start, end - start, 1, "TSCM")
    data_copy(dst, src, extent)
    return start
