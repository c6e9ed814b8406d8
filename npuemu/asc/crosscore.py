"""Synchronisation between cores, by the hardware's counters."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from npuemu.asc.arguments import field, member, whole
from npuemu.asc.enums import PipeID
from npuemu.asc.features import require
from npuemu.asc.program import Program, running
from npuemu.errors import Fault
from npuemu.isa.hardware import PIPES, CoreKind, Pipe
from npuemu.isa.instruction import Await, CoreKey, Route, Signal

COUNTERS = 16
COUNTER_LIMIT = 15
_ALL_OF_A_KIND, _CUBE_AND_VECTORS, _PAIR = 0, 2, 4


def cross_core_set_flag(flag_id: int, mode_id: int, pipe: PipeID) -> None:
    """Signal once `pipe` has finished its work so far.

    A counter rises when all cores of this kind have signalled (mode 0), both vector cores of the block have
    (mode 1), or the other kind of core in the block has (mode 2). On the Ascend 950, mode 4 joins the cube core to one
    vector core: for the cube core, ids 0 to 15 are those of vector core 0, and 16 to 31 those of vector core 1.
    """
    program = running.get()
    name = member(pipe, PipeID, "`pipe`").name.removeprefix("PIPE_")
    is_pair = whole(mode_id, "`mode_id`") == _PAIR
    if (name == "S" and not is_pair) or name not in Pipe.__members__:
        raise Fault(
            "bad-value",
            f"a cross-core flag cannot be set from {pipe.name}",
            "name the pipe whose work the other cores wait for, such as PIPE_MTE3 or PIPE_FIX",
        )
    other = CoreKind.CUBE if program.kind is CoreKind.VECTOR else CoreKind.VECTOR
    if Pipe[name] in PIPES[program.kind] or not program.skips(f"cross_core_set_flag({pipe.name})", other):
        if is_pair:
            _signal_partner(program, _paired_id(program, flag_id), Pipe[name])
            return
        require_mix_type(program, "cross_core_set_flag")
        signal(program, field(flag_id, "`flag_id`", 65535) % COUNTERS, field(mode_id, "`mode_id`", 2), Pipe[name])


def cross_core_wait_flag(flag_id: int, mode_id: int = 0, pipe: PipeID = PipeID.PIPE_S) -> None:
    """Stop issuing until this core's counter is positive, then lower it. Atlas A2 ignores the mode and the pipe."""
    program = running.get()
    if "cross_core_mode_4" in program.chip.features:
        if member(pipe, PipeID, "`pipe`") is not PipeID.PIPE_S:
            program.warn(
                "approximated",
                f"{program.chip.name} holds only {pipe.name} at this wait, and npuemu holds the whole core, "
                "so the time may be too long, and a race on another pipe is not found",
                "check that the other pipes need nothing that is waited for here",
                severity="note",
            )
        if whole(mode_id, "`mode_id`") == _PAIR:
            flag = _paired_id(program, flag_id)
            _issue(program, Await(f"cross_core_wait_flag {flag} mode 4", _paired_counter(flag)))
            return
    wait(program, field(flag_id, "`flag_id`", 65535) % COUNTERS)


def _paired_id(program: Program, flag_id: int) -> int:
    require(program, "cross_core_mode_4", "mode 4 for cross-core flags")
    if (program.kernel.mix.cube, program.kernel.mix.vector) != (1, 2):
        raise Fault(
            "bad-value",
            f"mode 4 needs a cube core and two vector cores, and this launch is {program.kernel.kernel_type.name}",
            "give @asc.jit kernel_type=config.KernelType.MIX_AIC_1_2",
        )
    return field(flag_id, "`flag_id` in mode 4", COUNTERS * (2 if program.kind is CoreKind.CUBE else 1) - 1)


def _signal_partner(program: Program, flag: int, pipe: Pipe) -> None:
    me = program.core.key
    if me.kind is CoreKind.CUBE:
        partner, theirs = CoreKey(CoreKind.VECTOR, me.block, flag // COUNTERS), flag % COUNTERS
    else:
        partner, theirs = CoreKey(CoreKind.CUBE, me.block), flag + me.sub_block * COUNTERS
    route = Route(1, (partner,), _paired_counter(theirs), COUNTER_LIMIT, _PAIR)
    _issue(program, Signal(f"cross_core_set_flag {flag} mode 4", pipe, route))


def _paired_counter(flag: int) -> Hashable:
    return f"cross-core flag {flag} of mode 4"


def signal(program: Program, flag: int, mode: int, pipe: Pipe) -> None:
    kernel, me = program.kernel, program.core.key
    route = _route(me.kind, -1 if mode == _ALL_OF_A_KIND else me.block, kernel.blocks, kernel.mix.vector, flag, mode)
    _issue(program, Signal(f"cross_core_set_flag {flag} mode {mode}", pipe, route))


def wait(program: Program, flag: int) -> None:
    _issue(program, Await(f"cross_core_wait_flag {flag}", _counter(flag)))


def post(program: Program, to: CoreKey, channel: str, pipe: Pipe, message: Any = None) -> None:
    """For libraries: deliver `message` to another core once `pipe` has finished its work so far.

    What that work wrote is then ordered before all that the receiver issues after `receive`.
    """
    _issue(program, Signal(f"post {channel}", pipe, Route(1, (to,), channel, 0), message))


def receive(program: Program, channel: str) -> Any:
    """For libraries: stop issuing until a message has arrived on `channel`, and take the oldest."""
    waiting = Await(f"receive {channel}", channel)
    _issue(program, waiting)
    return waiting.signals[0].message


def require_mix_type(program: Program, call: str) -> None:
    if not program.kernel.kernel_type.name.startswith("MIX_"):
        program.warn(
            "kernel-type",
            f"`{call}` needs a MIX kernel type on a chip, and this launch is {program.kernel.kernel_type.name}",
            "give @asc.jit kernel_type=config.KernelType."
            + ("MIX_AIV_1_0" if program.kind is CoreKind.VECTOR else "MIX_AIC_1_0"),
        )


def _issue(program: Program, instruction: Signal | Await) -> None:
    instruction.site, instruction.passes = program.site(), program.core.scene.passes
    program.changes += 1
    program.core.issue(instruction)


def _counter(flag: int) -> Hashable:
    return f"cross-core flag {flag}"


@lru_cache(maxsize=1024)
def _route(kind: CoreKind, block: int, blocks: int, vectors: int, flag: int, mode: int) -> Route:
    def cores(of: CoreKind, in_blocks: range) -> tuple[CoreKey, ...]:
        subs = range(vectors if of is CoreKind.VECTOR else 1)
        return tuple(CoreKey(of, block, sub) for block in in_blocks for sub in subs)

    within = range(blocks) if mode == _ALL_OF_A_KIND else range(block, block + 1)
    senders = cores(kind, within)
    other = CoreKind.CUBE if kind is CoreKind.VECTOR else CoreKind.VECTOR
    receivers = cores(other, within) if mode == _CUBE_AND_VECTORS else senders
    return Route(len(senders), receivers, _counter(flag), COUNTER_LIMIT, mode)
