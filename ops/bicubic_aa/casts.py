"""The launches that widen a 16-bit input to float32, and round the result back."""

import npuemu
from npuemu import asc

from ..arguments import Array
from .tiles import round_up

TILE = 4096
_UNIT = 256
"""Each core's part starts on a 512-byte line of the narrower array."""


@asc.jit
def convert(x: asc.GlobalAddress, y: asc.GlobalAddress, length: int, per_core: int) -> None:
    first = asc.get_block_idx() * per_core
    mine = length - first if length - first < per_core else per_core
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + first)
    y_gm.set_global_buffer(y + first)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, TILE * x.dtype.sizeof())
    pipe.init_buffer(outputs, 2, TILE * y.dtype.sizeof())
    for step in range((mine - 1) // TILE + 1):
        at = step * TILE
        count = mine - at if mine - at < TILE else TILE
        given = inputs.alloc_tensor(x.dtype)
        burst = asc.DataCopyExtParams(1, count * x.dtype.sizeof(), 0, 0, 0)
        asc.data_copy_pad(given, x_gm[at:], burst, asc.DataCopyPadExtParams(x.dtype, False, 0, 0, 0))
        inputs.enque(given)
        given, result = inputs.deque(x.dtype), outputs.alloc_tensor(y.dtype)
        if y.dtype.sizeof() == 2:
            asc.cast(result, given, asc.RoundMode.CAST_RINT, count)
        else:
            asc.cast(result, given, asc.RoundMode.CAST_NONE, count)
        inputs.free_tensor(given)
        outputs.enque(result)
        result = outputs.deque(y.dtype)
        asc.data_copy_pad(y_gm[at:], result, asc.DataCopyExtParams(1, count * y.dtype.sizeof(), 0, 0, 0))
        outputs.free_tensor(result)


def launch_conversion(x: Array, y: Array, blocks: int) -> None:
    """On the vector cores of at most `blocks` blocks."""
    cores = min(2 * blocks, npuemu.current_device().chip.vector_cores)
    per_core = min(max(round_up(-(-x.size // cores), _UNIT), TILE), x.size)
    convert[-(-x.size // per_core)](x, y, x.size, per_core)
