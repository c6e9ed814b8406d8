// @ts-check
// Starting the page. A launch with no timeline has null for its data, and only its source is brought to life.

/** @param {Data} data */
async function startTimeline(data) {
  const launch = await unpackLaunch(data),
    cores = byId("core", HTMLSelectElement);
  const view = new View(launch, () => {
    const hint = paintLanes(view) ? "; zoom in for flag arrows" : "";
    paintOverview(view);
    paintAxis(view);
    const shown = view.visibleCores(),
      span = `${figure(view.span / launch.mhz, 3)} \u00b5s`;
    if (!shown.includes(launch.cores[cores.selectedIndex])) cores.selectedIndex = launch.cores.indexOf(shown[0]);
    byId("window").textContent = `Cycles ${figure(view.from)} to ${figure(view.to)} (${span})${hint}`;
  });
  const choice = new Choice(view),
    last = launch.cores[launch.path.core.at(-1) ?? 0];
  const isLast = (/** @type {Core} */ core) => core === last && launch.cores.length > 1;
  cores.append(
    ...launch.cores.map(
      (core) => new Option(core.name + (isLast(core) ? " (last to finish)" : ""), "", false, core === last),
    ),
  );
  byId("detail").hidden = false;
  fillLegend(launch);
  view.fit();
  view.scrollTo(last);
  listen(view, choice);
  startSource((id) => choice.line(id, launch.cores[cores.selectedIndex]));
}

/** @type {Data | null} */
const pageData = JSON.parse(byId("data").textContent ?? "");
if (!pageData) startSource(markLine);
else {
  startTimeline(pageData).catch((error) => {
    byId("tools").replaceChildren(`This browser cannot draw the timeline; it needs one from 2023 or later. ${error}`);
    throw error;
  });
}
