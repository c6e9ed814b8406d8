// @ts-check
// The launch as columns.py wrote it, and the same unpacked into lanes. Times are in cycles.

/**
 * @typedef {{length: number, parts: number, data: string}} Packed
 * @typedef {{label: string, colour: string}} Look
 * @typedef {"run"|"pipe"|"kind"|"name"|"site"|"cause"|"nbytes"|"issued"|"start"|"end"|"conflict"|"critical"} Field
 *
 * @typedef {object} Data
 * @property {number} cycles How far the time axis runs.
 * @property {{core: number, pipe: number, since: number, label: string}[]} hangs Waits that never ended.
 * @property {number} mhz
 * @property {string[]} names
 * @property {string[]} sites The id of each site's row in the source.
 * @property {Look[]} pipes
 * @property {Look[]} causes
 * @property {{name: string, kind: string, pipes: number[], starts: number[]}[]} cores
 * @property {Record<"core"|"block", Packed>} runs
 * @property {Record<Field, Packed>} rows
 * @property {number[][]} series Core, pipe, number and length of each series, in the order of `stretches`.
 * @property {Record<"start"|"end"|"row", Packed>} stretches
 * @property {Record<"core"|"pipe"|"start"|"end", Packed>} path
 *
 * @typedef {{core: Core, pipe: number, top: number, series: Map<number, Series>}} Lane
 * @typedef {{name: string, kind: string, starts: number[], top: number, bottom: number, lanes: Lane[]}} Core
 * @typedef {Awaited<ReturnType<typeof unpackLaunch>>} Launch
 */

/** Numbers of series. The first ten are the causes of trace/results.py. */
const WORK = 0,
  SCALAR = 1,
  FLAG = 2,
  FULL_QUEUE = 4,
  CROSS_CORE = 5,
  STOPPED = 9,
  MARKS = 10,
  PATH = 11;
/** A kind of instruction, as WORK is too. */
const SET = 1;
/** Pixels. */
const LANE = 19,
  TITLE = 20,
  GUTTER = 112;

/** @param {Packed} packed */
async function unpack({ length, parts, data }) {
  const text = atob(data),
    deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const values = new Float64Array(length);
  for (let i = 0, total = 0; i < length; i++) {
    let folded = 0;
    for (let at = bytes.length - length + i; at >= 0; at -= length) folded = folded * 256 + bytes[at];
    total += bytes[i] & 1 ? (1 - folded) / 2 : folded / 2;
    values[i] = total / parts;
  }
  return values;
}

/**
 * @template {string} Name
 * @param {Record<Name, Packed>} table
 * @returns {Promise<Record<Name, Float64Array>>}
 */
async function unpackTable(table) {
  const columns = Object.entries(table).map(async ([name, packed]) => [name, await unpack(packed)]);
  return Object.fromEntries(await Promise.all(columns));
}

/** @param {Data} data */
async function unpackLaunch(data) {
  const [runs, rows, stretches, path] = await Promise.all([
    unpackTable(data.runs),
    unpackTable(data.rows),
    unpackTable(data.stretches),
    unpackTable(data.path),
  ]);
  let height = 0;
  const cores = data.cores.map(({ name, kind, pipes, starts }) => {
    /** @type {Core} */
    const core = { name, kind, starts, top: height, bottom: height + TITLE + pipes.length * LANE + 2, lanes: [] };
    core.lanes = pipes.map((pipe, n) => ({ core, pipe, top: core.top + TITLE + n * LANE, series: new Map() }));
    height = core.bottom;
    return core;
  });
  /** @type {(core: number, pipe: number) => Lane | undefined} A pipe that no core used has no lane. */
  const laneAt = (core, pipe) => cores[core].lanes.find((lane) => lane.pipe === pipe);
  let at = 0;
  for (const [core, pipe, number, length] of data.series) {
    const [start, end, row] = [stretches.start, stretches.end, stretches.row].map((all) =>
      all.subarray(at, at + length),
    );
    laneAt(core, pipe)?.series.set(number, new Series(start, end, row));
    at += length;
  }
  const { cycles, hangs, mhz, names, sites, pipes, causes } = data;
  return {
    cycles,
    hangs,
    mhz,
    names,
    sites,
    pipes,
    causes,
    cores,
    height,
    runs,
    rows,
    laneAt,
    coresByKind: [...cores].sort((a, b) => a.kind.localeCompare(b.kind)),
    overhead: Math.min(...cores.map((core) => core.starts[0])),
    path: { ...path, series: new Series(path.start, path.end, new Float64Array(0)) },
    /** @param {number} row */
    laneOf: (row) => /** @type {Lane} */ (laneAt(runs.core[rows.run[row]], rows.pipe[row])),
  };
}
