"""Putting the report together as one file."""

import base64
import hashlib
import json
from importlib import resources
from string import Template

from npuemu.engine.launch import Launch
from npuemu.report.html import charts, tables
from npuemu.report.html.columns import timeline_data
from npuemu.report.html.listing import Listing
from npuemu.report.html.markup import Markup, joined, tag
from npuemu.report.html.verdict import headline, notes
from npuemu.report.wording import PREDICTED, heading

MAX_DRAWN = 1_000_000
"""Instructions. The report of a larger launch has everything but the timeline."""
SCRIPTS = ("dom", "series", "data", "view", "words", "lanes", "overview", "source", "choice", "input", "main")
"""They share one scope, in this order."""


def whole_page(launch: Launch) -> str:
    listing, absence = Listing(launch), _why_no_timeline(launch)
    script = "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    return Template(_asset("page.html")).substitute(
        title=joined([heading(launch)]),
        style=_asset("report.css"),
        headline=headline(launch),
        notes=notes(launch, listing),
        timeline=tag("p", absence, id="absence") if absence else _asset("timeline.html"),
        source=listing.markup(),
        sections=_sections(launch, listing),
        predicted=joined([PREDICTED]),
        data=json.dumps(None if absence else timeline_data(launch, listing)).replace("<", "\\u003c"),
        script=script,
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _why_no_timeline(launch: Launch) -> str:
    if launch.trace.dropped:
        return 'This launch kept only totals, so it has no timeline and no cycles by line. Use trace="full" for those.'
    if not launch.instructions:
        return "No instruction ran, so there is no timeline."
    if launch.instructions > MAX_DRAWN:
        return (
            f"This launch has {launch.instructions:,} instructions, and the timeline takes at most {MAX_DRAWN:,}. "
            "The rest of the report covers all of them. Launch a smaller shape to see its timeline."
        )
    return ""


def _sections(launch: Launch, listing: Listing) -> Markup:
    if not launch.trace.runs:
        return Markup()
    pipes, balance, buffers = tables.pipes(launch), charts.core_balance(launch), charts.buffer_map(launch, listing)
    if launch.trace.dropped:
        return joined([pipes, balance, buffers])
    where = [tables.critical_path(launch), pipes, tables.idle_pipes(launch, listing), tables.global_memory(launch)]
    return joined([*where, charts.roofline(launch), balance, tables.bank_conflicts(launch, listing), buffers])


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
