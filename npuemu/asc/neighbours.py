"""The memories of the other cores of a block, which the Ascend 950's paths between cube and vector cores reach."""

from npuemu.asc.arguments import field
from npuemu.asc.program import Program
from npuemu.errors import Fault
from npuemu.isa.hardware import CoreKind
from npuemu.isa.instruction import CoreKey
from npuemu.isa.memory import Tensor


def in_vector_core(program: Program, call: str, tensor: Tensor, sub_block: int) -> Tensor:
    """The place of a tensor in the UB of one of this block's vector cores."""
    key = CoreKey(CoreKind.VECTOR, program.core.key.block, field(sub_block, "`sub_block_id`", 1))
    return _in_core(program, call, tensor, key)


def in_cube_core(program: Program, call: str, tensor: Tensor) -> Tensor:
    return _in_core(program, call, tensor, CoreKey(CoreKind.CUBE, program.core.key.block))


def _in_core(program: Program, call: str, tensor: Tensor, key: CoreKey) -> Tensor:
    space = tensor.memory.space
    if (core := program.core.simulation.cores.get(key)) is None:
        which = "cube core" if key.kind is CoreKind.CUBE else f"vector core {key.sub_block}"
        raise Fault(
            "wrong-memory",
            f"`{call}` writes to the {space} of the block's {which}, and this launch has no such core",
            "give @asc.jit kernel_type=config.KernelType.MIX_AIC_1_2",
        )
    return Tensor(core.memories[space], tensor.address, tensor.dtype, tensor.limit)
