// @ts-check
// What bars, tooltips and the detail panel say about a stretch.

/** @type {(launch: Launch, row: number) => string} */
const nameOf = (launch, row) => launch.names[launch.rows.name[row]];

/** @type {(launch: Launch, row: number) => string | undefined} The id of an instruction's line of source. */
const lineOf = (launch, row) => launch.sites[launch.rows.site[row]];

/** @type {(launch: Launch, lane: Lane, number: number, row: number) => string[]} Longest first. */
function barLabels(launch, lane, number, row) {
  if (row < 0 || number === SCALAR) return [number === WORK ? "scalar work" : launch.causes[number].label];
  const name = nameOf(launch, row),
    line = lineOf(launch, row)?.split("-")[1];
  const isOwn = number === WORK || launch.rows.pipe[row] === lane.pipe;
  const short = isOwn ? name : launch.causes[number].label;
  return [...(line ? [`${short}, line ${line}`] : []), short];
}

/** @type {(launch: Launch, spot: Spot) => number} The set that ended a wait, or -1. */
const setOf = ({ rows }, { number, row }) =>
  row < 0 || number === SCALAR || number === FULL_QUEUE ? -1 : rows.cause[row];

/** @type {(launch: Launch, spot: Spot) => number} The wait that a set ended, or -1. */
const waitOf = ({ rows }, { number, row }) =>
  number === MARKS && rows.kind[row] === SET ? rows.cause.indexOf(row) : -1;

/** @type {(launch: Launch, row: number) => number} The last work before a set on its pipe, or else the set. */
function workBefore({ rows }, set) {
  for (let row = set; row >= 0; row--) {
    if (rows.run[row] === rows.run[set] && rows.pipe[row] === rows.pipe[set] && rows.kind[row] === WORK) return row;
  }
  return set;
}

/** @type {(launch: Launch, spot: Spot) => string} */
function titleOf(launch, { lane, number, row, start, end }) {
  const pipe = launch.pipes[lane.pipe].label,
    cycles = `${figure(end - start)} cycles`;
  if (number === MARKS) return `${nameOf(launch, row)}, on ${pipe}`;
  if (number === WORK && row < 0) return `Scalar work and issue: ${cycles}`;
  if (number === WORK) return `${nameOf(launch, row)}: ${figure(end - launch.rows.start[row])} cycles on ${pipe}`;
  return `${pipe} is idle for ${cycles}: ${launch.causes[number].label}`;
}

/** @type {(launch: Launch, spot: Spot) => string} How an idle stretch comes of its instruction. */
function reasonOf(launch, { lane, number, row }) {
  if (row < 0 || number === WORK || number === MARKS) return "";
  const name = nameOf(launch, row),
    pipe = launch.rows.pipe[row];
  if (number === SCALAR) return `The scalar unit has yet to issue ${name}.`;
  if (number === FULL_QUEUE)
    return `The scalar unit cannot issue ${name}: the queue of ${launch.pipes[pipe].label} is full.`;
  return pipe === lane.pipe ? `It is held at ${name}.` : `The scalar unit is held at ${name}, and issues nothing.`;
}

/** @type {(launch: Launch, spot: Spot) => string[][]} Names and values. */
function factsOf(launch, { lane, number, row, start, end }) {
  const { rows, runs } = launch,
    block = row < 0 ? "" : `, block ${runs.block[rows.run[row]]}`;
  const facts = [["on", lane.core.name + block]];
  if (row < 0 || (number !== WORK && number !== MARKS))
    return [...facts, ["cycles", `${figure(start)} to ${figure(end)}`]];
  facts.push(
    ["issued at", figure(rows.issued[row])],
    ["ran", `${figure(rows.start[row])} to ${figure(rows.end[row])}`],
  );
  if (number === WORK && start > rows.start[row])
    facts.push(["not drawn", `its first ${figure(start - rows.start[row])} cycles, which overlap earlier work`]);
  if (rows.nbytes[row]) facts.push(["bytes", figure(rows.nbytes[row])]);
  if (rows.conflict[row]) facts.push(["bank conflicts", `${figure(rows.conflict[row])} cycles`]);
  if (number === WORK)
    facts.push(["critical path", rows.critical[row] ? `${figure(rows.critical[row])} of its cycles` : "not on it"]);
  return facts;
}
