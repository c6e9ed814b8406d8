// @ts-check
// Choosing an instruction or a line, which chooses the other, and the panel that describes the choice.

const HELP = [
  ["Zoom", "wheel, or + and -; 0 resets"],
  ["Move", "drag, or \u2190 and \u2192"],
  ["Top strip", "the whole launch, a row for each core in the colour of its busiest pipe; click to go there"],
  ["Click a bar", "to see its line of source"],
  ["Click a line", "to see its instructions; N and P step through them, and Esc clears"],
];

class Choice {
  /** @param {View} view */
  constructor(view) {
    this.view = view;
    /** @type {number[]} The instructions of the marked line, by run and then by issue. */
    this.siblings = [];
    this.clear();
  }

  clear() {
    this.view.spot = this.view.line = undefined;
    this.siblings = [];
    markLine(undefined);
    this.show(make("h3", "How to explore"), factTable(HELP));
  }

  /** @type {(spot: Spot | undefined, keepsLine?: boolean) => void} */
  spot(spot, keepsLine = false) {
    if (!spot) return this.clear();
    const { view } = this,
      { launch } = view,
      line = lineOf(launch, spot.row);
    if (!keepsLine) {
      view.line = undefined;
      this.siblings = line ? rowsOfLine(launch, line) : [];
    }
    view.spot = spot;
    markLine(line);
    const set = setOf(launch, spot),
      wait = waitOf(launch, spot);
    /** @type {(label: string, row: number) => HTMLElement} */
    const jump = (label, row) => button(label, () => this.row(row));
    const steps = [button("Previous", () => this.step(-1)), button("Next", () => this.step(1))];
    const count = `${figure(this.siblings.indexOf(spot.row) + 1)} of ${figure(this.siblings.length)}`;
    this.show(
      make("h3", titleOf(launch, spot)),
      make("p", reasonOf(launch, spot)),
      line ? make("p", ...steps, `${count} from ${placeOf(line)}`) : "",
      factTable(factsOf(launch, spot)),
      set >= 0 ? make("p", jump("Go to the work it awaits", workBefore(launch, set)), jump("Go to its set", set)) : "",
      wait >= 0 ? jump("Go to its wait", wait) : "",
    );
  }

  /** @type {(row: number, keepsLine?: boolean) => void} */
  row(row, keepsLine = false) {
    const spot = spotOf(this.view.launch, row);
    this.view.reveal(spot);
    this.spot(spot, keepsLine);
  }

  /** @param {number} by */
  step(by) {
    const { siblings, view } = this;
    const row = view.spot && siblings.at((siblings.indexOf(view.spot.row) + by) % siblings.length);
    if (row !== undefined) this.row(row, true);
  }

  /** @type {(id: string, core: Core) => void} Fade all but a line's instructions, and go to one on or near `core`. */
  line(id, core) {
    const { view } = this,
      { launch } = view,
      { rows } = launch,
      middle = view.focus();
    this.clear();
    this.siblings = rowsOfLine(launch, id);
    markLine(id);
    if (!this.siblings.length) return this.show(make("h3", placeOf(id)), make("p", "No instruction of this line ran."));
    /** @type {Map<Series, Series>} */
    const parts = new Map();
    const part = (/** @type {Series} */ series) => {
      const own = parts.get(series) ?? series.filter((row) => lineOf(launch, row) === id);
      parts.set(series, own);
      return own;
    };
    view.line = { id, part };
    /** @param {number} row Work before flags, then the nearest core, then the nearest time. */
    const distance = (row) =>
      (rows.kind[row] === WORK ? 0 : launch.height) +
      Math.abs(launch.cores[launch.runs.core[rows.run[row]]].top - core.top) +
      Math.abs(rows.end[row] - middle) / view.whole;
    this.row(
      this.siblings.reduce((best, row) => (distance(row) < distance(best) ? row : best)),
      true,
    );
  }

  /** @param {(Node | string)[]} children */
  show(...children) {
    const panel = byId("detail"),
      focused = panel.contains(document.activeElement) && document.activeElement?.textContent;
    panel.replaceChildren(...children);
    [...panel.querySelectorAll("button")].find((each) => each.textContent === focused)?.focus();
    this.view.changed();
  }
}

/** @type {(facts: string[][]) => HTMLElement} */
const factTable = (facts) =>
  make("table", ...facts.map(([name, fact]) => make("tr", make("th", name), make("td", fact))));

/** @type {(launch: Launch, id: string) => number[]} */
function rowsOfLine({ rows, sites }, id) {
  const isOnLine = sites.map((site) => site === id),
    found = [];
  for (let row = 0; row < rows.site.length; row++) if (isOnLine[rows.site[row]]) found.push(row);
  return found.sort((a, b) => rows.run[a] - rows.run[b] || rows.issued[a] - rows.issued[b]);
}

/** @type {(launch: Launch, row: number) => Spot} Its bar, else the idle time that it caused, else its mark. */
function spotOf(launch, row) {
  const lane = launch.laneOf(row),
    end = launch.rows.end[row];
  for (const [number, series] of lane.series) {
    const i = [SCALAR, FULL_QUEUE, PATH].includes(number) ? -1 : series.row.indexOf(row);
    if (i >= 0) return { lane, number, row, start: series.start[i], end: series.end[i] };
  }
  return { lane, number: MARKS, row, start: end, end };
}
