"""The top of the page: what the launch took, what limits it, what is wrong and what to try."""

import re

from npuemu.checks.findings import Location
from npuemu.engine.launch import Launch
from npuemu.report.html.listing import Listing
from npuemu.report.html.markup import Markup, joined, more, tag
from npuemu.report.wording import bound, caveats, figures, heading

MAX_NOTES = 200
"""Findings that are listed. Errors come first."""


def headline(launch: Launch) -> Markup:
    sentence, gbps = bound(launch), 0 if launch.trace.dropped else launch.analysis.traffic.gm_gbps
    return tag(
        "header",
        tag("h1", heading(launch)),
        tag("p", figures(launch), f", {gbps:,.1f} GB/s of global memory" * bool(gbps), id="figures"),
        *(tag("p", _capital(caveat), class_="caveat") for caveat in caveats(launch)),
        tag("p", _capital(sentence), id="bound") if sentence else "",
        class_="failed" if launch.errors else None,
    )


def notes(launch: Launch, listing: Listing) -> Markup:
    """Findings and then advice. Each is one line that opens; the first that matters is open."""
    cards: list[tuple[str, str, str, Markup]] = []
    for finding in launch.findings[:MAX_NOTES]:
        others = f" and {len(finding.cores) - 1} more" * (len(finding.cores) > 1)
        times = f", {finding.count:,} times in all" * (finding.count > len(finding.cores))
        where = f"On {finding.cores[0]}{others}{times}." if finding.cores else ""
        body = _body(listing, finding.locations, finding.message, where, finding.fix)
        cards.append((finding.severity, finding.code, finding.message, body))
    for advice in launch.advice:
        body = _body(listing, advice.locations, advice.message, "", advice.fix)
        if advice.kind != "bound":
            cards.append(("advice", advice.kind, advice.message, body))
        elif body:
            cards.append(("advice", advice.kind, "what sets the time, and what would shorten it", body))
    opened = next((n for n, (level, kind, _, _) in enumerate(cards) if level != "note" and kind != "bound"), None)
    return tag(
        "section",
        *(_card(*card, n == opened) for n, card in enumerate(cards)),
        more(len(launch.findings) - MAX_NOTES, "findings"),
        id="notes",
    )


def _card(level: str, kind: str, message: str, body: Markup, is_open: bool) -> Markup:
    title = tag("b", f"{level}[{kind}]"), " ", _prose(message.partition("\n")[0])
    if not body:
        return tag("div", *title, class_=f"card {level}")
    return tag("details", tag("summary", *title), body, class_=f"card {level}", open="" if is_open else None)


def _body(listing: Listing, locations: tuple[Location, ...], message: str, remark: str, fix: str) -> Markup:
    places = [
        tag("tr", tag("td", listing.link(at.file, at.line)), tag("td", tag("code", at.source)), tag("td", at.remark))
        for at in locations
    ]
    details = message.partition("\n")[2]
    return joined(
        [
            tag("table", *places) if places else "",
            tag("pre", details) if details else "",
            tag("p", remark) if remark else "",
            tag("p", tag("strong", "Fix: "), _prose(fix)) if fix else "",
        ]
    )


def _prose(text: str) -> Markup:
    """Names between backticks become code."""
    return joined(tag("code", part) if n % 2 else part for n, part in enumerate(re.split("`([^`]+)`", text)))


def _capital(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]
