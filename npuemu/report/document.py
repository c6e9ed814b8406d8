"""The JSON document of `--json`. Scripts read it, so within a format its fields are only ever added to."""

import json
import os
from collections.abc import Iterable
from typing import Any

from npuemu.advice.record import Advice
from npuemu.checks.findings import Finding
from npuemu.engine.launch import Launch
from npuemu.files import atomic_write
from npuemu.trace.usage import memory_use

FORMAT = 1


def launch_entry(launch: Launch, with_advice: bool = False) -> dict[str, Any]:
    """One item of `launches`. It holds nothing of the trace, so it is cheap to keep. Advice costs an analysis."""
    entry = {
        "kernel": launch.kernel,
        "chip": launch.chip.name,
        "block_dim": launch.block_dim,
        "cycles": launch.cycles,
        "duration_us": launch.duration_us,
        "instructions": launch.instructions,
        "timing_only": launch.timing_only,
        "pipes": {name: use._asdict() for name, use in launch.pipes.items()},
        "memories": {
            space.value: {"used_bytes": use.used, "capacity_bytes": use.capacity}
            for space, use in memory_use(launch.trace).items()
        },
        "findings": [_finding_entry(finding) for finding in launch.findings],
    }
    return entry | {"advice": [_advice_entry(advice) for advice in launch.advice]} if with_advice else entry


def save_document(entries: Iterable[dict[str, Any]], path: str | os.PathLike[str]) -> None:
    """Write the document whose launches are `entries`, each from `launch_entry`."""
    with atomic_write(path) as stream:
        stream.write(json.dumps({"format": FORMAT, "launches": list(entries)}, indent=2).encode() + b"\n")


def _advice_entry(advice: Advice) -> dict[str, Any]:
    return {
        "kind": advice.kind,
        "message": advice.message,
        "fix": advice.fix,
        "locations": [location._asdict() for location in advice.locations],
        "saving_cycles": advice.saving,
    }


def _finding_entry(finding: Finding) -> dict[str, Any]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "fix": finding.fix,
        "count": finding.count,
        "locations": [location._asdict() for location in finding.locations],
        "cores": list(finding.cores),
    }
