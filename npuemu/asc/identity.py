"""Which core a kernel body is running on."""

from npuemu.asc.program import Program, running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.isa.dtypes import int1, int32, int64, uint64
from npuemu.isa.hardware import BLOCK, CoreKind


def get_block_idx() -> Runtime:
    """The block's number. Where a block has two vector cores, each of those has a number of its own."""
    core = _asking().core
    return PlainValue(core.run.block * _ratio() + core.sub_block, int32)


def get_block_num() -> Runtime:
    return PlainValue(running.get().kernel.blocks, int32)


def get_sub_block_idx() -> Runtime:
    return PlainValue(_asking().core.sub_block, int64)


def get_sub_block_num() -> Runtime:
    return PlainValue(_ratio(), uint64)


def get_task_ratio() -> Runtime:
    return PlainValue(_ratio(), int64)


def ascend_is_aic() -> Runtime:
    return PlainValue(int(_asking().kind is CoreKind.CUBE), int1)


def ascend_is_aiv() -> Runtime:
    return PlainValue(int(_asking().kind is CoreKind.VECTOR), int1)


def get_data_block_size_in_bytes() -> Runtime:
    return PlainValue(BLOCK, int32)


def _asking() -> Program:
    """A core may return on the answer without another call, so find the frame that will say from which line."""
    program = running.get()
    if program.frame is None:
        program.site()
    return program


def _ratio() -> int:
    program = running.get()
    return program.kernel.mix.vector if program.kind is CoreKind.VECTOR else 1
