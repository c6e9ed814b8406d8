"""Write docs/findings.md from the table in npuemu/checks/codes.py.

python docs/make_findings.py
"""

from pathlib import Path

from npuemu.checks.codes import TOPICS
from npuemu.files import atomic_write

PAGE = Path(__file__).resolve().with_name("findings.md")
HEAD = """\
# Findings

Every launch checks its kernel, and lists what is wrong in `launch.findings`. One cause gives one finding, with the
kernel's lines, the cores, a count and a mend. `npuemu explain CODE` prints a code's entry from this page.

```
error[race]: `adds` may overwrite `result` before `data_copy` has read it (write after read)
  scale.py:21  asc.data_copy(y_gm[at:], result, 64)  MTE3 reads UB 0x400..0x500, in loop pass 1
  scale.py:19  asc.adds(result, tile, 1.0, 64)       V writes UB 0x400..0x500, in loop pass 2
  they share UB 0x400..0x500
  the compiler's auto-sync does not order these pipes
  on vector core 0, 3 times
  fix: between line 21 and line 19 of a later pass, set_flag and wait_flag with HardEvent.MTE3_V
```

Byte ranges exclude their end. Loop passes count from 1, and `2.5` is pass 5 of a loop within pass 2 of another.

## Severities

Choose with `npuemu.Device(check=...)` or `--check`. An error raises `npuemu.KernelError`, whose `.launch` has the
findings and the trace.

| Severity | `check="off"` | `"default"` | `"strict"` |
|---|---|---|---|
| fatal, shown as `error` | Stops the launch | Stops the launch | Stops the launch |
| `error` | Not reported | Raised after the launch | Raised after the launch |
| `warning` | Not reported | Reported | Raised after the launch |
| `note` | Not reported | Reported | Reported |

## How races are decided

Two accesses race if they share a byte, one writes, and no chain of synchronisation leads from one to the other. When
they ran in this launch plays no part, so a timing-only launch gives the same verdicts. These give order:

- Flags, queues and barriers. A flag covers all the earlier work of its pipe, and order is transitive. A pipe's own
  instructions start in order, but only a barrier or a returning flag makes them finish in order.
- `auto_sync=True`, the default: V after V, and the scalar unit against any pipe, on vector cores only.
- `insert_sync`, which `LocalTensorAuto` turns on: everything within a core, but for two copies to the same bytes of
  GM. It deletes the kernel's own barriers, so store each byte once.
- The unit flag between `mmad` and `fixpipe`, and the hardware's own order between `mmad`s on a large tile.
- Cross-core flags and barriers, and a `while` loop that polls GM, once it has seen the store.

Atomic stores of one kind commute, and do not race with each other.

## How unwritten bytes are decided

On-chip memory, `npuemu.workspace` and the padding of `data_copy_pad` start unwritten; any other array starts written.
An instruction that reads unwritten bits is tried with other patterns in their place, and the bits of its result that
change are unwritten too. So is the result of comparing a lane that has any. They are reported only where they reach an
output, a reduction, a branch or an address. After a race, an overrun of an on-chip buffer or a rounded-down copy they
are left out, as its likely consequence.

## What is not checked

- Paths that this launch's arguments do not take.
- Unwritten bytes and gather offsets in a timing-only launch, since following them needs values; or unwritten bytes that
  pass through the compare register.
- Footprints that depend on data, such as a gather's source, beyond the bytes that this launch's offsets reached.
- An access that passes the size given to `set_global_buffer` or `get_with_offset`, and stays within the array or the
  TBuf. On a chip those sizes bound nothing.
- A TBuf's tensor that is kept across `pipe.reset()`. It shares its bytes with the new buffers, and only races on them
  are reported.
- Polling written as anything but a `while` loop in a jit function, or as `seen = look(seen)`, which is taken for a
  counter. Its reads are reported as races.
- Races on scalar reads within a loop that polls: one whose way out depends on what it reads, and not on a counter. The
  same goes for its loads of up to 4 KiB, until the loop first copies to GM; from then on they are checked as data.
- Races between cards, and guard-zone writes by host tiling code.
  [SIMT](simt.md) and [C++](cpp.md) have limits of their own.
- Frees of GM by a Python host, which has none: arrays belong to Python.
"""


def page() -> str:
    parts = [HEAD]
    for topic, codes in TOPICS.items():
        rows = (f"| `{name}` | {' or '.join(c.severities)} | {c.meaning} | {c.mend} |\n" for name, c in codes.items())
        parts.append(f"## {topic}\n\n| Code | Severity | Meaning | Usual mend |\n|---|---|---|---|\n{''.join(rows)}")
    parts.append("`python docs/make_findings.py` writes this page.\n")
    return "\n".join(parts)


if __name__ == "__main__":
    with atomic_write(PAGE) as stream:
        stream.write(page().encode())
