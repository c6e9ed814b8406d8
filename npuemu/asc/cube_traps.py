"""Notes on the cube's parameters that pyasc does not pass on as they were written.

The public call itself calls these. They say nothing to a library, whose own parameters reach a chip whole.
"""

import sys

from npuemu.asc.load_params import LoadData3DParamsV2
from npuemu.asc.params import MmadParams
from npuemu.asc.portability_rules import RULES
from npuemu.asc.program import Program


def note_mmad(program: Program, p: MmadParams) -> None:
    new = (p.unit_flag, p.cmatrix_source, p.cmatrix_init_val)
    old = (p.is_bias, p.fm_offset, p.en_ssparse, p.en_winograd_a, p.en_winograd_b)
    if not ((None not in new and p.is_bias is None) or (None not in old and new == (None, None, None))):
        _note(
            program,
            "pyasc drops the arguments of an incomplete MmadParams, so on a chip this `mmad` would do nothing",
            "give MmadParams all of unit_flag, cmatrix_source and cmatrix_init_val",
        )
    elif p.unit_flag:
        _note(
            program,
            "pyasc narrows MmadParams.unit_flag to one bit, so on a chip this `mmad` would not use the unit flag",
            "order `mmad` and `fixpipe` with M_FIX and FIX_M flags",
        )


def note_3d_load(program: Program, p: LoadData3DParamsV2) -> None:
    """A compile-time size is refused and not narrowed, and the lint has said so before the launch."""
    if p.channel_size <= 255:
        return
    refusal = RULES["channel-size"][0].format(p.channel_size)
    if all(problem.message != refusal for problem in program.kernel.problems):
        _note(
            program,
            f"pyasc narrows LoadData3DParamsV2.channel_size to 8 bits, so a chip would use {p.channel_size & 255}",
            "load at most 255 channels at a time, or use LoadData3DParamsV2Pro",
        )


def _note(program: Program, message: str, fix: str) -> None:
    caller = sys._getframe(3)  # above this: the check, the public call, and its caller
    if caller.f_code is program.function.code:
        program.warn("portability", message, fix, severity="note")
