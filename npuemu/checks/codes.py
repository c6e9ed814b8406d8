"""Every code that a finding can have. `npuemu explain` and docs/findings.md are made from this table."""

from typing import NamedTuple


class Code(NamedTuple):
    severities: tuple[str, ...]
    """Of "fatal", "error", "warning" and "note": each that the code can have, gravest first."""
    meaning: str
    mend: str


_FATAL, _ERROR, _WARNING, _NOTE = ("fatal",), ("error",), ("warning",), ("note",)
_EITHER = ("fatal", "warning")

TOPICS: dict[str, dict[str, Code]] = {
    "Ordering": {
        "race": Code(
            _ERROR,
            "Two accesses share a byte, one of them writes, and nothing orders them. On a chip the result depends on "
            "timing, even if this run's values are right.",
            "Add the flag or barrier that the finding names, or pass the tensor through its queue. Between cores, "
            "use `sync_all` or a cross-core flag.",
        ),
        "mutex": Code(
            _FATAL,
            "A mutex is locked twice, unlocked by another pipe or when it is free, or still locked at the end.",
            "Follow each lock with an unlock of that id on the same pipe.",
        ),
        "unaligned-stream": Code(
            _ERROR,
            "A register function ends with bytes of `store_unalign` still waiting, or an unaligned load or store does "
            "not go on where the last one stopped, or `load_unalign_pre` comes before the barrier that it needs.",
            "End each run of stores with `store_unalign_post`, and start each run of loads with `load_unalign_pre`.",
        ),
        "equal-writes": Code(
            _WARNING,
            "Unordered stores wrote the same values to the same bytes. Other data may make it a race.",
            "Let one core or one instruction own those bytes, or order the stores.",
        ),
        "overlap": Code(
            _EITHER,
            "The operands of one instruction overlap in a way that a chip does not define.",
            "Make source and destination coincide exactly, or give each a buffer.",
        ),
        "shared-cache-line": Code(
            _WARNING,
            "A core stores by `set_value` into a 64-byte line of GM to which another core stores too. It writes the "
            "whole line back, which can undo the other's store.",
            "Put each core's values 64 bytes apart, or store them from UB with `data_copy_pad`.",
        ),
        "stale-cache": Code(
            _WARNING,
            "`get_value` reads a line that its core cached before a copy or another core changed it. A chip can "
            "return the old value for ever.",
            "Call `data_cache_clean_and_invalid` before the read; in a polling loop, in every pass.",
        ),
        "unflushed": Code(
            _WARNING,
            "A copy or another core reads GM that `set_value` wrote, or a copy stores into that line. On a chip the "
            "value may still be in the writer's data cache, whose write-back can undo the copy.",
            "Call `data_cache_clean_and_invalid` after the store.",
        ),
    },
    "Hangs": {
        "divergent-barrier": Code(
            _FATAL,
            "Some threads of a SIMT block reach `syncthreads`, and others have branched round it, left its loop or "
            "returned. On a chip the block waits for ever.",
            "Move the barrier out of the branch, and guard the work instead of returning early.",
        ),
        "deadlock": Code(
            _FATAL,
            "A wait can never end: its set is missing, or is held up by the wait, or belongs to a core that has left "
            "or cannot start. A chip reports only a timeout.",
            "Give each wait a set with the same event and id, prime the flags of buffers that start out free, and "
            "make every core reach each barrier.",
        ),
        "double-set": Code(
            _FATAL,
            "A flag is set twice with no wait between. It is one bit, so this is undefined and can hang the core.",
            "Wait between the sets, or use two ids. Beside queues, take ids from `fetch_event_id`.",
        ),
        "counter-overflow": Code(
            _FATAL,
            "A cross-core counter gets a 16th signal before any is consumed. It holds 15.",
            "Let the consumer catch up, or change the flag id every 15 signals.",
        ),
        "endless-loop": Code(
            _FATAL,
            "Nothing that a `while` tests ever changes, or a `range` steps away from its end.",
            "Advance the variable in the body; give `range` a positive step.",
        ),
        "step-limit": Code(
            _FATAL,
            "The passes and instructions of the launch's `while` loops passed `max_steps`. Waiting for a core that "
            "is still at work does not count.",
            "Check that the loop can end. If it does, raise `max_steps` on the Device, or `--max-steps`.",
        ),
        "kernel-type": Code(
            _WARNING,
            "Cross-core flags or the hardware `sync_all` are used in a launch whose kernel type does not set them "
            "up on a chip.",
            "Give `@asc.jit` a `MIX_*` kernel type.",
        ),
    },
    "Queues and buffers": {
        "no-buffer": Code(
            _FATAL,
            "A queue, TBuf or pool is used before it was given memory, or after a `reset` took it back.",
            "Call `init_buffer` or `init_buf_pool` first.",
        ),
        "out-of-buffers": Code(
            _FATAL,
            "`alloc_tensor` finds no free buffer. A chip spins there for ever.",
            "Free each tensor after its last use, or give `init_buffer` more buffers.",
        ),
        "out-of-events": Code(
            _FATAL,
            "All 8 ids of an event are taken. Queues share them, and a freed buffer keeps its id until it is reused.",
            "Use fewer buffers at the position, or give ids back with `free_all_event` or `release_event_id`.",
        ),
        "too-many-buffers": Code(
            _FATAL,
            "A count is past its limit: 8 tensors held at a position, 64 buffers in a TPipe, a pool's `buf_id_size`, "
            "or 4 Matmul objects.",
            "Use fewer, larger buffers and slice them.",
        ),
        "memory-full": Code(
            _FATAL,
            "The buffers do not fit their on-chip memory or pool.",
            "Use smaller tiles or fewer buffers, or reuse memory through a TBufPool.",
        ),
        "reserved-memory": Code(
            _WARNING,
            "A call uses the end of UB as scratch, and one of the kernel's buffers lies there.",
            "Leave the last 8 KiB of UB free.",
        ),
        "queue-empty": Code(
            _FATAL, "`deque` is called with nothing enqueued.", "Give every `deque` an `enque` before it."
        ),
        "queue-full": Code(
            _FATAL, "More tensors are enqueued than the queue's depth.", "Dequeue one first, or raise the depth."
        ),
        "queue-order": Code(
            _FATAL,
            "A tensor is enqueued twice, enqueued when free, or freed while enqueued.",
            "Take it once through `alloc_tensor`, `enque`, `deque` and `free_tensor`, in that order.",
        ),
        "wrong-queue": Code(
            _FATAL, "A tensor is given to a queue that did not allocate it.", "Call the queue that owns it."
        ),
        "double-free": Code(_FATAL, "A tensor is freed twice.", "Free it once, after its last use."),
        "use-after-free": Code(
            _ERROR,
            "A tensor is used after `free_tensor`. The buffer's next user does not wait for that use.",
            "Move `free_tensor` after the last use.",
        ),
        "leak": Code(
            _WARNING,
            "A queue's tensor is never freed. With more tiles, the kernel would run out of buffers.",
            "Call `free_tensor` after its last use.",
        ),
    },
    "Addresses and sizes": {
        "overrun": Code(
            _WARNING,
            "An access passes the end of its array or buffer, or starts before it, or a gather's offset leads past "
            "its source. A chip touches the neighbour; npuemu does so on chip, and never in host memory.",
            "Shorten the last tile or enlarge the buffer. `init_buffer` counts bytes, and instructions elements.",
        ),
        "out-of-bounds": Code(
            _FATAL,
            "An access leaves a whole on-chip memory, or an index leaves a list or a shape.",
            "Use smaller tiles, and check the units of counts, offsets and addresses.",
        ),
        "misaligned": Code(
            _FATAL,
            "An address or a length is not the multiple that the instruction needs: usually 32 bytes in UB and L1, "
            "512 in L0A and L0B, and 64 in L0C.",
            "Round the offset up, or move odd lengths with `data_copy_pad`.",
        ),
        "rounded-down": Code(
            _WARNING,
            "A count is cut to whole blocks or repeats, so the last elements are left out.",
            "Round the count up, or copy with `data_copy_pad`.",
        ),
        "field-overflow": Code(
            _EITHER,
            "A value does not fit the instruction's field. A chip keeps its low bits, and does other work than was "
            "asked.",
            "Split the work over several calls, or use the extended parameter struct.",
        ),
        "undefined-size": Code(
            _EITHER,
            "A tensor's size or shape is needed, and was never given.",
            "Pass the length to `set_global_buffer`, or call `set_shape_info`.",
        ),
        "unbound-tensor": Code(
            _FATAL,
            "A tensor has no memory yet, or a Matmul object lacks an operand.",
            "Bind or allocate it before the call.",
        ),
        "null-pointer": Code(
            _FATAL, "A call goes through a pointer, buffer or descriptor that was never set.", "Set it first."
        ),
        "wild-pointer": Code(
            _FATAL,
            "A tensor list holds an address that is in none of the launch's arrays.",
            "Pass the array to the launch, and put its address in the list.",
        ),
    },
    "Operands": {
        "dtype": Code(
            _EITHER,
            "The instruction has no form for these element types, or treats the data as another type.",
            "Cast to a type that the finding lists, or use `reinterpret_cast`.",
        ),
        "bad-value": Code(
            _EITHER,
            "An argument, or a combination of them, is outside what the instruction defines.",
            "Use the range that the finding gives.",
        ),
        "wrong-memory": Code(
            _FATAL,
            "An operand is in a memory that the instruction cannot reach.",
            "Copy it along a path that the chip has.",
        ),
        "wrong-core": Code(
            _EITHER,
            "A call needs a kind of core that does not run it. A chip skips such calls without a word.",
            "Give `@asc.jit` a `kernel_type` with that kind of core.",
        ),
        "no-effect": Code(
            _WARNING,
            "A chip ignores this argument in this form of the call.",
            "Drop it, or use the form that reads it.",
        ),
        "mask-ignored": Code(
            ("warning", "note"),
            "A comparison or a selection does not use the mask that it seems to.",
            "Size the result for whole repeats, and pass `select` its mask.",
        ),
        "mask-mode": Code(
            _WARNING,
            "In counter mode, the instruction does only a part of its count.",
            "Call `set_mask_norm` first, or use the form that takes a count.",
        ),
    },
    "Unwritten data": {
        "unwritten": Code(
            _WARNING,
            "Bytes that nobody wrote, or a copy's padding, reach an output, a reduction, a branch or an address. On "
            "a chip they hold whatever was there before.",
            "Write them first, or leave them out with a count or a mask. Start a matrix product with "
            "`cmatrix_init_val=True`.",
        ),
        "unset-register": Code(
            _EITHER,
            "An instruction reads a scale, the compare register or a vector register that this kernel has not set.",
            "Set it before the call.",
        ),
        "unset-field": Code(
            _WARNING,
            "A field of a Struct or an array made in the kernel is read before it is set. Defaults apply only on "
            "the host.",
            "Assign it first.",
        ),
        "dead-write": Code(
            _NOTE, "A load is overwritten before anything reads it.", "Drop the load, or use its data in time."
        ),
        "unused-tensor": Code(_NOTE, "An array is passed to the kernel, and never touched.", "Use it, or drop it."),
        "partial-output": Code(
            _NOTE, "Copies store to only a part of an array that is never read.", "Check that the tiles cover the tail."
        ),
    },
    "State left behind": {
        "flag-left-set": Code(
            _WARNING,
            "A flag is still up when the kernel ends. It can release a wait of the next kernel early.",
            "Wait for it before the end, or remove the set.",
        ),
        "atomics-left-on": Code(
            _WARNING,
            "An atomic mode is on when the kernel ends, so every later store combines with GM.",
            "Call `set_atomic_none` after the last atomic store.",
        ),
        "loop-mode-left-on": Code(
            _WARNING,
            "Loop mode is still on when the kernel ends, so the next kernel's copies repeat.",
            "Call `reset_loop_mode_para` after the last copy that should repeat.",
        ),
        "mask-left-set": Code(
            _WARNING,
            "A kernel ends in counter mode, or uses the mask that an earlier kernel left on its core.",
            "End with `set_mask_norm` and `reset_mask`; start with `TPipe()` or `init_soc_state`.",
        ),
    },
    "Scalar code": {
        "integer-overflow": Code(
            _WARNING, "A runtime integer or an index wraps at the width of its type.", "Cast to a wider type first."
        ),
        "fraction-lost": Code(
            _WARNING,
            "A float is used as an integer, because the left operand's type wins and nothing is promoted.",
            "Cast the integer to a float type first.",
        ),
        "division-by-zero": Code(
            _FATAL,
            "A runtime integer is divided by zero.",
            "Guard it with an `if`; `and` and `or` evaluate both sides.",
        ),
        "descending-range": Code(
            _WARNING,
            "A `range` with a negative step never runs, because its test is `i < stop`.",
            "Count upwards, and compute the descending index in the body.",
        ),
        "result-lost": Code(
            _WARNING, "A call writes its result to a temporary.", "Pass a runtime value of the type that it writes."
        ),
        "static-assert": Code(
            _FATAL, "A static assertion is false, so the kernel would not compile.", "Meet its condition."
        ),
        "trap": Code(_FATAL, "The kernel called `trap`.", "Find out why it took that branch."),
        "format": Code(
            _WARNING, "A `printf` conversion does not match its value, so a chip prints garbage.", "Make them agree."
        ),
        "dump-full": Code(
            _WARNING, "A core has used up its 1 MiB for dumps, and prints no more.", "Dump fewer or shorter tensors."
        ),
    },
    "The launch": {
        "portability": Code(
            _NOTE,
            "npuemu runs this code, but pyasc 1.1.1 refuses it or compiles it to something else.",
            "Rewrite it as the finding says; docs/portability.md lists the rules.",
        ),
        "values-needed": Code(
            _NOTE,
            "A timing-only launch needed computed data. It ran again on private copies, or left a file unwritten.",
            "None is needed for the time; run with values to get the file.",
        ),
        "approximated": Code(
            _NOTE,
            "npuemu runs this call more strictly than a chip does.",
            "None is needed; the message says what the checks and the time leave out.",
        ),
        "profiled-region": Code(
            _NOTE, "The cycles between `metrics_prof_start` and `metrics_prof_stop`.", "None is needed."
        ),
        "usage": Code(
            _FATAL,
            "A call in the kernel is wrong in its arguments or their kinds. The launch raises `UsageError`.",
            "Correct the call as the message says.",
        ),
        "unsupported": Code(
            _FATAL,
            "npuemu does not emulate a call; the kernel may be right. The launch raises `UnsupportedError`.",
            "Use the alternative that the message names; docs/names.md lists what is refused.",
        ),
        "crash": Code(
            _FATAL,
            "A C++ kernel made a wild access, divided an integer by zero, overflowed its stack, threw, or called "
            "`abort` or `exit`.",
            "Look at the pointer, index or divisor on that line.",
        ),
        "exception": Code(
            _FATAL,
            "The kernel's Python code raised an exception, which the launch raises again.",
            "Follow its traceback.",
        ),
    },
}
CODES = {name: code for topic in TOPICS.values() for name, code in topic.items()}
