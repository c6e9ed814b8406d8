// @ts-check
// Painting the lanes of the cores that are on screen. Stretches too close to tell apart become shades.

/** @typedef {CanvasRenderingContext2D} Pen */

/** The fewest pixels for each bar, mark and arrow at which they are drawn one by one. */
const BAR_PITCH = 4,
  MARK_PITCH = 8,
  ARROW_PITCH = 24;
const PATH_COLOUR = "#000000",
  ARROW_COLOUR = "#8a2be2",
  MARK_COLOUR = "#555555",
  FRAME_COLOUR = "#e0002a";

/** @param {View} view @returns {boolean} Whether flag arrows were too many to draw. */
function paintLanes(view) {
  const { launch } = view,
    cores = view.visibleCores(),
    right = GUTTER + view.width;
  const pen = blank("lanes", right + 4, view.height);
  const [wantsArrows, wantsPath] = ["show-arrows", "show-path"].map((id) => byId(id, HTMLInputElement).checked);
  pen.translate(0, -view.top);
  for (const core of cores) {
    pen.fillStyle = "#f1f1f1";
    pen.fillRect(0, core.top, right, TITLE - 3);
    for (const { pipe, top } of core.lanes) {
      pen.fillStyle = launch.pipes[pipe].colour;
      pen.fillRect(3, top + 5, 8, 9);
      pen.fillStyle = "#222";
      pen.fillText(launch.pipes[pipe].label, 15, top + LANE / 2);
    }
    pen.save();
    pen.font = `bold ${pen.font}`;
    pen.fillText(core.name, 3, core.top + 9);
    pen.restore();
  }
  pen.save();
  pen.beginPath();
  pen.rect(GUTTER, view.top, view.width + 4, view.height);
  pen.clip();
  for (const core of cores) {
    paintStarts(pen, view, core);
    for (const lane of core.lanes) paintLane(pen, view, lane, wantsPath);
  }
  paintHangs(pen, view);
  if (wantsPath) paintPathSteps(pen, view);
  const crowded = wantsArrows ? cores.filter((core) => !paintArrows(pen, view, core)) : [];
  if (view.spot) paintSpot(pen, view, view.spot);
  pen.restore();
  return crowded.length > 0;
}

/** @type {(pen: Pen, view: View, core: Core) => void} Launch overhead, and where each later block starts. */
function paintStarts(pen, view, core) {
  const top = core.top + TITLE - 3,
    height = core.bottom - top,
    edge = view.x(core.starts[0]) - GUTTER;
  pen.fillStyle = "#faf7f0";
  pen.fillRect(GUTTER, top, Math.min(edge, view.width), height);
  pen.fillStyle = "#6b6b6b";
  if (edge > 105) pen.fillText("launch overhead", GUTTER + 6, top + height / 2);
  const starts = core.starts.slice(1).filter((time) => time >= view.from && time <= view.to);
  if (starts.length * ARROW_PITCH > view.width) return;
  for (const time of starts) {
    pen.fillRect(view.x(time), core.top, 1, core.bottom - core.top);
    if (starts.length * 90 < view.width) pen.fillText("next block", view.x(time) + 4, core.top + 9);
  }
}

/** @type {(pen: Pen, view: View) => void} Each wait that never ended, from where its core stopped to the edge. */
function paintHangs(pen, view) {
  const { launch } = view;
  for (const { core, pipe, since, label } of launch.hangs) {
    const lane = launch.laneAt(core, pipe),
      [left, width] = extent(view, since, view.whole);
    if (!lane || width <= 0) continue;
    pen.fillStyle = launch.causes[STOPPED].colour;
    pen.fillRect(left, lane.top + 3, width, LANE - 5);
    pen.fillStyle = "#000";
    pen.fillText(label, left + 4, lane.top + LANE / 2);
  }
}

/** @type {(pen: Pen, view: View, lane: Lane, wantsPath: boolean) => void} */
function paintLane(pen, view, lane, wantsPath) {
  const { launch, line } = view;
  for (const [number, whole] of [...lane.series].reverse()) {
    const colour = number === WORK ? launch.pipes[lane.pipe].colour : launch.causes[number]?.colour;
    if (!colour) continue;
    const [top, height] = number === WORK ? [lane.top + 3, LANE - 5] : [lane.top + LANE - 6, 4];
    pen.globalAlpha = line ? 0.3 : 1;
    paintSeries(pen, view, whole, colour, top, height);
    pen.globalAlpha = 1;
    if (line) paintSeries(pen, view, line.part(whole), colour, top, height);
    paintNames(pen, view, lane, number, whole);
  }
  const marks = lane.series.get(MARKS),
    path = lane.series.get(PATH),
    base = lane.top + LANE;
  if (path && wantsPath) paintSeries(pen, view, path, PATH_COLOUR, lane.top, 3, 0);
  if (!marks) return;
  const [first, last] = view.sparse(marks, MARK_PITCH) ?? [0, 0];
  pen.beginPath();
  for (let i = first; i < last; i++) triangle(pen, view.x(marks.end[i]), base - 5, 0, -1, 5);
  pen.fillStyle = MARK_COLOUR;
  pen.fill();
}

/** @type {(pen: Pen, view: View, series: Series, colour: string, top: number, height: number, gap?: number) => void} */
function paintSeries(pen, view, series, colour, top, height, gap = 1) {
  const shown = view.sparse(series, BAR_PITCH);
  if (shown) {
    pen.fillStyle = colour;
    for (let i = shown[0]; i < shown[1]; i++) {
      const [left, width] = extent(view, series.start[i], series.end[i]);
      pen.fillRect(left, top, width > 4 ? width - gap : Math.max(width, 0.7), height);
    }
    return;
  }
  const shares = series.coverage(view.from, view.to, view.width),
    pixels = new Uint8ClampedArray(4 * view.width);
  const [red, green, blue] = channels(colour);
  for (let x = 0; x < view.width; x++) {
    pixels[4 * x] = red;
    pixels[4 * x + 1] = green;
    pixels[4 * x + 2] = blue;
    pixels[4 * x + 3] = 255 * shares[x];
  }
  pen.drawImage(picture(view.width, 1, pixels), GUTTER, top, view.width, height);
}

/** @type {(view: View, start: number, end: number) => number[]} The left and width of its part on screen. */
function extent(view, start, end) {
  const left = Math.max(view.x(start), GUTTER - 3);
  return [left, Math.min(view.x(end), GUTTER + view.width + 8) - left];
}

/** @type {(pen: Pen, view: View, lane: Lane, number: number, series: Series) => void} As much as fits on each bar. */
function paintNames(pen, view, lane, number, series) {
  const { launch } = view,
    [first, last] = view.sparse(series, BAR_PITCH) ?? [0, 0];
  const [red, green, blue] = channels(launch.pipes[lane.pipe].colour),
    isDark = 0.3 * red + 0.6 * green + 0.1 * blue < 130;
  for (let i = first; i < last; i++) {
    const [left, width] = extent(view, series.start[i], series.end[i]),
      row = series.row[i];
    if (width < 26) continue;
    const text = barLabels(launch, lane, number, row).find((label) => pen.measureText(label).width + 8 < width);
    const isFaded = view.line && lineOf(launch, row) !== view.line.id;
    pen.fillStyle = number !== WORK || isFaded ? "#595959" : isDark ? "#fff" : "#000";
    if (text) pen.fillText(text, left + 5, lane.top + (number === WORK ? 10.5 : 8));
  }
}

/** @type {(pen: Pen, view: View) => void} Join the parts of the critical path where it changes lane. */
function paintPathSteps(pen, view) {
  const { path, laneAt } = view.launch,
    [first, last] = view.sparse(path.series, BAR_PITCH) ?? [0, 0];
  pen.fillStyle = PATH_COLOUR;
  for (let i = Math.max(first, 1); i < last; i++) {
    const [from, to] = [i - 1, i].map((step) => laneAt(path.core[step], path.pipe[step])?.top ?? 0);
    if (from !== to) pen.fillRect(view.x(path.start[i]) - 0.5, Math.min(from, to), 1, Math.abs(to - from) + 3);
  }
}

/** @type {(pen: Pen, view: View, core: Core) => boolean} An arrow for each wait that held its pipe, unless too many. */
function paintArrows(pen, view, core) {
  const { rows } = view.launch,
    waits = [];
  for (const lane of core.lanes) {
    for (const series of [lane.series.get(FLAG), lane.series.get(CROSS_CORE)]) {
      if (!series) continue;
      const shown = view.sparse(series, ARROW_PITCH);
      if (!shown) return false;
      waits.push(
        ...series.row.subarray(...shown).filter((row) => rows.pipe[row] === lane.pipe && rows.cause[row] >= 0),
      );
    }
  }
  for (const wait of waits) paintArrow(pen, view, wait, 1);
  return true;
}

/** @type {(pen: Pen, view: View, wait: number, weight: number) => void} From a set to its wait. */
function paintArrow(pen, view, wait, weight) {
  const { rows, laneOf } = view.launch,
    set = rows.cause[wait];
  const [fromX, toX] = [Math.min(rows.end[set], rows.end[wait]), rows.end[wait]].map((time) => view.x(time));
  const [fromY, toY] = [set, wait].map((row) => laneOf(row).top + LANE / 2);
  const bend = Math.max(toX - fromX, 0) < 14 ? 14 : 0,
    middleX = (fromX + toX) / 2 - bend,
    middleY = (fromY + toY) / 2;
  Object.assign(pen, { strokeStyle: ARROW_COLOUR, fillStyle: ARROW_COLOUR, lineWidth: weight });
  pen.beginPath();
  pen.moveTo(fromX, fromY);
  pen.quadraticCurveTo(middleX, middleY, toX, toY);
  pen.stroke();
  pen.beginPath();
  triangle(pen, toX, toY, toX - middleX, toY - middleY, 5 + 2 * weight);
  pen.fill();
}

/** @type {(pen: Pen, x: number, y: number, dx: number, dy: number, size: number) => void} Its tip and direction. */
function triangle(pen, x, y, dx, dy, size) {
  const scale = size / Math.hypot(dx, dy),
    [along, down] = [dx * scale, dy * scale];
  pen.moveTo(x, y);
  pen.lineTo(x - along - down / 2, y - down + along / 2);
  pen.lineTo(x - along + down / 2, y - down - along / 2);
}

/** @type {(pen: Pen, view: View, spot: Spot) => void} Frame what is chosen, and draw its flag at any zoom. */
function paintSpot(pen, view, spot) {
  const { launch } = view,
    [left, width] = extent(view, spot.start, spot.end);
  const wait = setOf(launch, spot) >= 0 ? spot.row : waitOf(launch, spot);
  if (wait >= 0) paintArrow(pen, view, wait, 2);
  Object.assign(pen, { strokeStyle: FRAME_COLOUR, lineWidth: 2 });
  if (width >= 0) pen.strokeRect(left - 2, spot.lane.top, width + 3, LANE + 1);
}
