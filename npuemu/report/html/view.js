// @ts-check
// Which part of the launch is on screen, and what is chosen.

/** @typedef {{lane: Lane, number: number, row: number, start: number, end: number}} Spot A stretch of one series. */

const NARROWEST = 8; // cycles

class View {
  /**
   * @param {Launch} launch
   * @param {() => void} paint
   */
  constructor(launch, paint) {
    this.launch = launch;
    this.paint = paint;
    this.scroller = byId("scroller");
    this.whole = Math.max(launch.cycles, NARROWEST);
    this.from = 0;
    this.to = this.whole;
    /** In pixels: the width of the time axis, and the part of the lanes that is scrolled to. */
    this.width = this.top = this.height = 1;
    /** @type {Spot | undefined} */
    this.spot = undefined;
    /** @type {{id: string, part: (series: Series) => Series} | undefined} The chosen line and its stretches. */
    this.line = undefined;
    this.isDue = false;
    byId("extent").style.height = `${launch.height}px`;
  }

  get span() {
    return this.to - this.from;
  }

  /** @param {number} time */
  x(time) {
    return GUTTER + ((time - this.from) / this.span) * this.width;
  }

  /** @param {number} x */
  time(x) {
    return this.from + ((x - GUTTER) / this.width) * this.span;
  }

  visibleCores() {
    return this.launch.cores.filter((core) => core.bottom > this.top && core.top < this.top + this.height);
  }

  /** Paint once before the next frame, however many changes ask for it. */
  changed() {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      this.width = Math.max(this.scroller.clientWidth - GUTTER - 4, 50);
      this.top = Math.round(this.scroller.scrollTop);
      this.height = this.scroller.clientHeight;
      this.paint();
    });
  }

  /** @type {(from: number, span?: number) => void} */
  move(from, span = this.span) {
    this.from = Math.max(Math.min(from, this.whole - span), 0);
    this.to = this.from + span;
    this.changed();
  }

  /** @type {(factor: number, about?: number) => void} A factor above 1 zooms in. `about` stays where it is. */
  zoom(factor, about = this.focus()) {
    const span = Math.min(Math.max(this.span / factor, NARROWEST), this.whole);
    this.move(about - ((about - this.from) * span) / this.span, span);
  }

  /** The middle of what is chosen if that is on screen, or else of the work that is. */
  focus() {
    const chosen = this.spot ? (this.spot.start + this.spot.end) / 2 : -1,
      { overhead } = this.launch;
    if (chosen >= this.from && chosen <= this.to) return chosen;
    return ((overhead < this.to ? Math.max(this.from, overhead) : this.from) + this.to) / 2;
  }

  /** Leave so much room after the last core that a whole one is at the top when the lanes end. */
  fit() {
    const { cores, height } = this.launch,
      room = this.scroller.clientHeight;
    const top = cores.find((core) => core.top + room >= height)?.top ?? 0;
    byId("extent").style.height = `${Math.max(top + room, height)}px`;
    this.changed();
  }

  /** @param {Core} core */
  scrollTo(core) {
    const { scrollTop, clientHeight } = this.scroller;
    if (core.top < scrollTop || core.bottom > scrollTop + clientHeight) this.scroller.scrollTop = core.top;
  }

  /** @param {Spot} spot Bring it on screen, large enough to be seen. */
  reveal({ lane, start, end }) {
    const length = end - start;
    let span = this.span;
    if (length > span) span = length * 1.5;
    else if (length * 150 < span) span = Math.min(Math.max(length * 30, 300), span);
    span = Math.min(span, this.whole);
    if (span !== this.span || start < this.from || end > this.to) this.move((start + end - span) / 2, span);
    this.scrollTo(lane.core);
  }

  /** @type {(series: Series, pitch: number) => number[] | undefined} Those on screen, if each has `pitch` pixels. */
  sparse(series, pitch) {
    const [first, last] = series.within(this.from, this.to);
    const pixels =
      Math.min(this.x(series.end[last - 1]), GUTTER + this.width) - Math.max(this.x(series.start[first]), GUTTER);
    return last - first < 8 || (last - first) * pitch <= pixels ? [first, last] : undefined;
  }

  /** @type {(x: number, y: number) => Spot | undefined} What a point of the lanes' canvas shows. */
  spotAt(x, y) {
    const down = y + this.top,
      time = this.time(x),
      pixel = this.span / this.width;
    const lane = this.visibleCores()
      .flatMap((core) => core.lanes)
      .find(({ top }) => down >= top && down < top + LANE);
    if (!lane || x < GUTTER) return undefined;
    const marks = lane.series.get(MARKS),
      atMarks = down - lane.top > LANE - 7 && marks && this.sparse(marks, MARK_PITCH);
    const tries = [[MARKS, atMarks ? 4 : -1], [WORK, 1], ...this.launch.causes.map((_, cause) => [cause, 0])];
    for (const [number, slack] of tries) {
      const series = lane.series.get(number);
      if (!series || slack < 0) continue;
      let [first, last] = series.within(time, time);
      if (first === last) [first, last] = series.within(time - slack * pixel, time + slack * pixel);
      if (first < last)
        return { lane, number, row: series.row[first], start: series.start[first], end: series.end[first] };
    }
    return undefined;
  }
}
