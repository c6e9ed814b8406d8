"""What a picture of launches shows: all cores in brief, a few in detail, and a closer look where that is needed.

Importing this imports matplotlib.
"""

from collections.abc import Callable, Mapping

from npuemu.engine.launch import Launch
from npuemu.isa.hardware import Pipe
from npuemu.report.hangs import ROOM, endless_waits
from npuemu.report.lanes import CoreLanes, State, core_lanes, slowest
from npuemu.report.panels import BAND_GAP, Panel, Window, bands, is_dense, lanes_needed
from npuemu.report.sheet import LANE, PIXELS, Sheet
from npuemu.report.wording import bound, caveats, figures, heading

MAX_DETAILED = 3
"""With more cores than this, a few stand for the rest."""

_MARGIN = 1.005
_READING = "tall bars are work, thin bars are waits"


def timeline(launch: Launch, title: str | None, brief: bool = False) -> Sheet:
    """A `brief` one has only the last core of each kind in detail, and no closer look."""
    cores, sheet = core_lanes(launch.trace), Sheet()
    detailed, remarks = _choose(cores, {wait.core for wait in endless_waits(launch)})
    detailed = slowest(detailed) if brief else detailed
    whole = Window(0, _extent(launch))
    crowded = _crowded(cores, whole)
    closer = _closer_look(max(crowded, key=_end)) if crowded else whole
    enlarged = [core for core in crowded if len(closer.of(core.lanes[Pipe.S])) and not brief]

    def detail(panel: Panel) -> None:
        panel.overhead(_first_start(cores))
        panel.detail(detailed, remarks)
        if enlarged:
            panel.outline(closer)

    sheet.text(title or heading(launch), 12, lines=3)
    sheet.text(f"{heading(launch)}: " * bool(title) + figures(launch))
    _verdict(sheet, launch)
    has_overview = _overview(sheet, launch, cores, whole)
    caption = (
        f"{len(detailed) if len(detailed) > 1 else 'One'} of them in detail" if has_overview else "A lane for each pipe"
    )
    caption += f": {_READING}" + ", and paler means partly busy" * bool(crowded)
    caption = caption if launch.instructions else "No instruction ran"
    sheet.panel(lanes_needed(launch, detailed) * LANE, launch, whole, caption, detail)
    if enlarged:
        _enlarge(sheet, launch, enlarged, closer)
    return sheet


def comparison(launches: Mapping[str, Launch], title: str) -> Sheet:
    """Launches on different clocks share an axis too, since it is in microseconds. So do their closer looks."""
    sheet = Sheet()
    sheet.text(title, 12, lines=3)
    longest = max(_extent(launch) / launch.chip.clock_mhz for launch in launches.values())
    cores = {label: core_lanes(launch.trace) for label, launch in launches.items()}
    wholes = {label: Window(0, longest * launch.chip.clock_mhz) for label, launch in launches.items()}
    closer_us = 0.0
    for label, launch in launches.items():
        if crowded := _crowded(cores[label], wholes[label]):
            start, end = _closer_look(max(crowded, key=_end))
            closer_us = max(closer_us, (end - start) / launch.chip.clock_mhz)
    for label, launch in launches.items():
        _compared(sheet, label, launch, cores[label], wholes[label], closer_us * launch.chip.clock_mhz)
    return sheet


def _compared(sheet: Sheet, label: str, launch: Launch, cores: list[CoreLanes], whole: Window, span: float) -> None:
    """One launch of a comparison, with a closer look at `span` cycles if that is not 0."""
    last = slowest(cores)
    middle = (max(last, key=_end).runs[0].start + launch.cycles) / 2 if last else 0
    closer = Window(max(middle - span / 2, 0), max(middle + span / 2, span))

    def detail(panel: Panel) -> None:
        panel.overhead(_first_start(cores))
        panel.detail(last, {})
        panel.finish()
        if span:
            panel.outline(closer)

    sheet.text(f"{label}: {launch.duration_us:,.2f} µs", 11)
    sheet.text(f"{heading(launch)}: {figures(launch)}")
    _verdict(sheet, launch)
    _overview(sheet, launch, cores, whole, Panel.finish)
    caption = f"The last core{' of each kind' * (len(last) > 1)} to finish" if len(cores) > 1 else "Its only core"
    sheet.panel(lanes_needed(launch, last) * LANE, launch, whole, f"{caption}: {_READING}", detail)
    if span:
        _enlarge(sheet, launch, last, closer)


def _verdict(sheet: Sheet, launch: Launch) -> None:
    sheet.text(bound(launch)[:1].upper() + bound(launch)[1:])
    for line in [*(str(error).partition("\n")[0] for error in launch.errors[:2]), *caveats(launch)]:
        sheet.text(line, 9, "#b03a00", lines=1)


def _overview(
    sheet: Sheet, launch: Launch, cores: list[CoreLanes], whole: Window, then: Callable[[Panel], None] | None = None
) -> bool:
    """Add the panel of all cores, if they are many. Returns whether they are."""
    heights = bands(cores).values()
    if len(cores) <= MAX_DETAILED or not heights:
        return False

    def draw(panel: Panel) -> None:
        panel.overhead(_first_start(cores))
        panel.overview(cores)
        if then:
            then(panel)

    caption = f"All {len(cores)} cores: a band for each pipe, a thin row in it for each core, coloured when busy"
    sheet.panel(sum(heights) + BAND_GAP * len(heights), launch, whole, caption, draw)
    return True


def _enlarge(sheet: Sheet, launch: Launch, cores: list[CoreLanes], window: Window) -> None:
    caption = "A closer look at the time between the dotted lines"
    sheet.panel(lanes_needed(launch, cores) * LANE, launch, window, caption, lambda panel: panel.detail(cores, {}))


def _choose(cores: list[CoreLanes], hung: set[str]) -> tuple[list[CoreLanes], dict[str, str]]:
    """The cores to show in detail, and why: the last of each kind to finish and, for contrast, the first."""
    if len(cores) <= MAX_DETAILED:
        return cores, {}
    remarks = {min(cores, key=_end).name: "the first to finish"}
    remarks |= {core.name: "the last of its kind to finish" for core in slowest(cores)}
    remarks[max(cores, key=_end).name] = "the last to finish"
    if hung:
        remarks = {name: "which hangs" if name in hung else remark for name, remark in remarks.items()}
        remarks[next(core.name for core in cores if core.name in hung)] = "which hangs"
    return [core for core in cores if core.name in remarks], remarks


def _crowded(cores: list[CoreLanes], whole: Window) -> list[CoreLanes]:
    """Those of the slowest cores whose instructions cannot be told apart in `whole`."""
    last = slowest(cores)
    return [
        core
        for core in last
        if any(is_dense(lane, whole, PIXELS) for pipe, lane in core.lanes.items() if pipe is not Pipe.S)
    ] or [core for core in last if len(core.lanes[Pipe.S]) > PIXELS / 4]


def _closer_look(core: CoreLanes) -> Window:
    """A stretch around the middle of a core's work in which its most crowded lane has a few dozen instructions."""
    lanes = [lane for pipe, lane in core.lanes.items() if pipe is not Pipe.S and len(lane)] or [core.lanes[Pipe.S]]
    work = max((lane[lane["state"] == State.WORK] for lane in lanes), key=len)
    if not len(work):
        work = max(lanes, key=len)
    half = min(max(len(work) // 8, 4), 20)
    middle = work[max(len(work) // 2 - half, 0) :][: 2 * half]
    return Window(middle["start"][0], max(middle["end"][-1], middle["start"][0] + 1))


def _extent(launch: Launch) -> float:
    return max(launch.cycles, 1) * (ROOM if endless_waits(launch) else _MARGIN)


def _first_start(cores: list[CoreLanes]) -> float:
    return min((core.runs[0].start for core in cores), default=0)


def _end(core: CoreLanes) -> float:
    return core.end
