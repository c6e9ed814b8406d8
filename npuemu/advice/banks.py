"""Operands whose addresses in UB make vector instructions wait for its banks."""

from collections.abc import Iterator

from npuemu.advice.evidence import ESTIMATED, MOST_PLACES, Evidence
from npuemu.advice.record import Advice
from npuemu.advice.trials import Change, Trials
from npuemu.isa.hardware import Pipe
from npuemu.trace.results import Conflict

_ROW, _BANK = 512, 65536
"""Bytes after which the groups of banks repeat, and bytes of UB that are one bank of each group."""


def bank_conflicts(evidence: Evidence, trials: Trials) -> Iterator[Advice]:
    ranked = sorted(evidence.analysis.conflicts, key=lambda conflict: -conflict.critical)[:MOST_PLACES]
    conflicts = [conflict for conflict in ranked if conflict.critical > 0.1 * ranked[0].critical]
    critical = sum(conflict.critical for conflict in conflicts)
    if not evidence.is_worthwhile(critical) or not evidence.is_worthwhile(evidence.room(Pipe.V)):
        return
    message, saving = f"bank conflicts in UB are {evidence.share(critical)} of the critical path", None
    if outcome := trials.run(Change(unhindered=frozenset(conflict.site for conflict in conflicts), is_checked=False)):
        if (saving := trials.cycles - outcome.cycles) < ESTIMATED / 2 * evidence.cycles:
            return
        message += f": without them the launch is {evidence.saved(saving)} shorter"
    fix = "; ".join(dict.fromkeys(mend for conflict in conflicts for mend in _mends(conflict)))
    locations = tuple(evidence.location(conflict.site, _addresses(conflict)) for conflict in conflicts)
    yield Advice("bank-conflict", message, fix, locations, saving)


def _addresses(conflict: Conflict) -> str:
    *reads, written = (f"{address:#x}" for address in conflict.addresses)
    return (f"reads {', '.join(dict.fromkeys(reads))}, " if reads else "") + f"writes {written}"


def _mends(conflict: Conflict) -> list[str]:
    """What the first instruction's addresses explain. If they explain nothing, its strides do."""
    *reads, written = conflict.addresses
    sources, mends = list(dict.fromkeys(reads)), []
    if len(sources) == 2 and (sources[0] - sources[1]) % _ROW != _ROW // 2:
        mends.append(f"start two sources an odd multiple of {_ROW // 2} bytes apart")
    near = [source for source in sources if source // _BANK == written // _BANK]
    if any((source - written) % _ROW for source in near):
        mends.append(f"put the destination in another {_BANK // 1024} KiB of UB than its sources")
    return mends or ["make block strides odd, since blocks that are a multiple of 16 apart share a group of banks"]
