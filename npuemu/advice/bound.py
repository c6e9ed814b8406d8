"""What limits a launch, in one sentence."""

from collections import defaultdict

from npuemu.advice.evidence import Evidence, listed, size
from npuemu.advice.record import Advice
from npuemu.checks.findings import Location
from npuemu.isa.hardware import Pipe
from npuemu.trace.results import Cause, Share

_SATURATED = 0.7
"""A memory is the bound once it needs this share of the launch."""
_DOMINANT = 0.6
"""A part of the critical path is the bound once it has this share."""
_WORTH_NAMING = 0.1
_WORK = {
    Pipe.MTE2: "loads (MTE2)",
    Pipe.MTE1: "copies from L1 (MTE1)",
    Pipe.V: "vector work (V)",
    Pipe.M: "cube work (M)",
    Pipe.FIX: "results leaving L0C (FIX)",
    Pipe.MTE3: "stores (MTE3)",
}
_WAITS = {
    Cause.FLAG: "the latency of flags",
    Cause.CROSS_CORE: "signals between cores",
    Cause.LAUNCH: "launch overhead",
}


def bound(evidence: Evidence) -> Advice:
    analysis, memory = evidence.analysis, evidence.memory
    if memory.floor >= _SATURATED * evidence.cycles:
        gbps = memory.amount / evidence.cycles * evidence.chip.cycles(1)
        sentence = (
            f"bound by {memory.name} bandwidth: {size(memory.amount)} move at {gbps:,.0f} GB/s, "
            f"{evidence.share(memory.floor)} of the chip's peak"
        )
        return Advice("bound", sentence, locations=_top_line(evidence))

    is_mixed = len(analysis.balance) > 1
    parts: defaultdict[str, float] = defaultdict(float)
    for share in analysis.shares:
        parts[_name(share, is_mixed)] += share.cycles
    ranked = sorted(parts, key=lambda name: -parts[name])
    if parts[ranked[0]] >= _DOMINANT * evidence.cycles:
        sentence = f"bound by {ranked[0]}: {evidence.share(parts[ranked[0]])} of the critical path"
    else:
        named = [name for name in ranked if parts[name] >= _WORTH_NAMING * evidence.cycles] or ranked[:3]
        sentence = "no single bound: the critical path is " + listed([f"{evidence.share(parts[n])} {n}" for n in named])
    if analysis.of_roofline >= 0.005:
        sentence += f"; the launch reaches {analysis.of_roofline:.0%} of the chip's {analysis.roof.name} roof"
    return Advice("bound", sentence, locations=_top_line(evidence))


def _name(share: Share, is_mixed: bool) -> str:
    if share.cause in _WAITS:
        return _WAITS[share.cause]
    work = _WORK.get(share.pipe, "scalar work (S)")
    return f"{work} on {share.kind} cores" if is_mixed and share.pipe in (Pipe.S, Pipe.MTE2, Pipe.MTE3) else work


def _top_line(evidence: Evidence) -> tuple[Location, ...]:
    sites = {(site.file, site.line): number for number, site in enumerate(evidence.trace.sites)}
    return tuple(
        evidence.location(sites[line.file, line.line], f"{evidence.share(line.critical)} of the critical path")
        for line in evidence.analysis.lines[:1]
        if line.critical >= _WORTH_NAMING * evidence.cycles
    )
