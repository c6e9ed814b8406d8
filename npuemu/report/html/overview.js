// @ts-check
// What surrounds the lanes: all cores over the whole launch, the time axis and the legend.

/** @type {OffscreenCanvas | undefined} */
let overviewPicture;

/** @type {(launch: Launch) => number} A whole number of pixels for each core, so that none is lost. */
const overviewPitch = ({ cores }) => Math.max(Math.min(Math.floor(72 / cores.length), 20), 1);

/** @param {View} view */
function paintOverview(view) {
  const { launch, width } = view,
    pitch = overviewPitch(launch),
    height = pitch * launch.cores.length;
  if (overviewPicture?.width !== width) overviewPicture = busiestPipes(view);
  const pen = blank("overview", GUTTER + width + 4, height + 4),
    shown = view.visibleCores();
  pen.translate(0, 2);
  pen.fillStyle = "#faf7f0";
  pen.fillRect(GUTTER, 0, width, height);
  pen.drawImage(overviewPicture, GUTTER, 0, width, height);
  const [left, right] = [view.from, view.to].map((time) => GUTTER + (time / view.whole) * width);
  Object.assign(pen, { strokeStyle: FRAME_COLOUR, lineWidth: 2 });
  pen.fillStyle = "#222";
  for (const kind of new Set(launch.cores.map((core) => core.kind))) {
    const [all, framed] = [launch.cores, shown].map((cores) => cores.filter((core) => core.kind === kind));
    const [top, frameTop] = [all, framed].map(([first]) => launch.coresByKind.indexOf(first) * pitch);
    pen.fillText(`${all.length} ${kind} core${all.length > 1 ? "s" : ""}`, 3, top + (all.length * pitch) / 2);
    if (framed.length) pen.strokeRect(left, frameTop - 1, Math.max(right - left, 2), framed.length * pitch + 2);
  }
}

/** @param {View} view A row for each core, in the colour of its busiest pipe. The scalar unit shows only when alone. */
function busiestPipes({ launch, width, whole }) {
  const pixels = new Uint8ClampedArray(4 * width * launch.cores.length);
  launch.coresByKind.forEach((core, y) => {
    const most = new Float32Array(width);
    for (const { pipe, series } of core.lanes) {
      const colour = channels(launch.pipes[pipe].colour);
      series
        .get(WORK)
        ?.coverage(0, whole, width)
        .forEach((share, x) => {
          const weight = pipe ? share : share / 10;
          if (weight <= most[x]) return;
          most[x] = weight;
          pixels.set([...colour, 255 * share], 4 * (y * width + x));
        });
    }
  });
  return picture(width, launch.cores.length, pixels);
}

/** @param {View} view */
function paintAxis(view) {
  const pen = blank("axis", GUTTER + view.width + 4, 20),
    least = (view.span / view.width) * 90;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = Math.max([1, 2, 5].map((times) => times * power).find((each) => each >= least) ?? 10 * power, 1);
  pen.fillStyle = "#444";
  pen.fillText("cycles since launch", 3, 11, GUTTER - 8);
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
    const x = Math.round(view.x(time)),
      text = figure(time);
    pen.fillRect(x, 6, 1, 14);
    if (x + pen.measureText(text).width < GUTTER + view.width) pen.fillText(text, x + 4, 11);
  }
}

/** @param {Launch} launch Only what this launch has. */
function fillLegend(launch) {
  const lanes = launch.cores.flatMap((core) => core.lanes);
  /** @type {(label: string, colour: string, sign?: string) => HTMLElement} */
  const entry = (label, colour, sign) => {
    const swatch = make(sign ? "b" : "i", sign ?? "");
    swatch.style[sign ? "color" : "background"] = colour;
    return make("span", swatch, label);
  };
  const idle = launch.causes.filter(({ colour }, cause) => colour && lanes.some(({ series }) => series.has(cause)));
  byId("legend").append(
    make(
      "div",
      entry("thick bar: executing (paler where it does so part of the time)", launch.pipes[1].colour, "\u2588 "),
      entry("critical path", PATH_COLOUR),
      entry("from a flag's set to the wait that it ends", ARROW_COLOUR, "\u2192 "),
      entry("flag or barrier", MARK_COLOUR, "\u25b2 "),
    ),
    idle.length ? make("div", "Thin bar: idle,", ...idle.map(({ label, colour }) => entry(label, colour))) : "",
  );
}
