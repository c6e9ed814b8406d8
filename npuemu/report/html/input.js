// @ts-check
// The wheel, the pointer, the keys and the buttons of the timeline.

/** @type {(view: View, choice: Choice) => void} */
function listen(view, choice) {
  const { launch, scroller } = view,
    lanes = byId("lanes"),
    overview = byId("overview"),
    tip = byId("tip");
  const cores = byId("core", HTMLSelectElement);

  lanes.addEventListener(
    "wheel",
    (event) => {
      const scale = event.deltaMode ? 30 : 1,
        across = event.deltaX * scale,
        down = event.deltaY * scale;
      if (event.shiftKey || Math.abs(across) > Math.abs(down))
        view.move(view.from + ((across || down) / view.width) * view.span);
      else if (event.offsetX >= GUTTER)
        view.zoom(Math.exp(-down / (event.ctrlKey ? 100 : 300)), view.time(event.offsetX));
      else return; // over the names, it scrolls through the cores
      event.preventDefault();
      tip.hidden = true;
    },
    { passive: false },
  );

  /** @type {{x: number, y: number, from: number, top: number, hasMoved: boolean} | undefined} */
  let drag;
  lanes.onpointerdown = (event) => {
    if (event.button) return;
    drag = { x: event.clientX, y: event.clientY, from: view.from, top: scroller.scrollTop, hasMoved: false };
    lanes.setPointerCapture(event.pointerId);
  };
  lanes.onpointermove = (event) => {
    if (!drag) return showTip(launch, view.spotAt(event.offsetX, event.offsetY), event);
    const across = event.clientX - drag.x,
      down = event.clientY - drag.y;
    drag.hasMoved ||= Math.hypot(across, down) > 3;
    if (!drag.hasMoved) return;
    tip.hidden = true;
    scroller.scrollTop = drag.top - down;
    view.move(drag.from - (across / view.width) * view.span);
  };
  lanes.onpointerup = (event) => {
    if (drag && !drag.hasMoved) choice.spot(view.spotAt(event.offsetX, event.offsetY));
    drag = undefined;
  };
  lanes.onpointerleave = lanes.onpointercancel = () => {
    tip.hidden = true;
    drag = undefined;
  };

  overview.onpointerdown = overview.onpointermove = (event) => {
    const place = Math.floor((event.offsetY - 2) / overviewPitch(launch));
    const core = launch.coresByKind[Math.max(Math.min(place, launch.cores.length - 1), 0)];
    overview.title = `${core.name}. Each row is a core, in the colour of its busiest pipe.`;
    if (event.buttons !== 1) return;
    overview.setPointerCapture(event.pointerId);
    view.scrollTo(core);
    view.move(((event.offsetX - GUTTER) / view.width) * view.whole - view.span / 2);
  };

  /** @type {[string[], () => unknown][]} Each action, by the id of its button and by its keys. */
  const actions = [
    [["zoom-in", "+", "=", "w"], () => view.zoom(2)],
    [["zoom-out", "-", "s"], () => view.zoom(1 / 2)],
    [["reset", "0"], () => view.move(0, view.whole)],
    [["arrowleft", "a"], () => view.move(view.from - view.span / 5)],
    [["arrowright", "d"], () => view.move(view.from + view.span / 5)],
    [["n"], () => choice.step(1)],
    [["p"], () => choice.step(-1)],
    [["escape"], () => choice.clear()],
  ];
  for (const [[id], act] of actions.slice(0, 3)) byId(id).onclick = act;
  document.addEventListener("keydown", (event) => {
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target === cores) return;
    event.preventDefault();
    tip.hidden = true;
    action[1]();
  });

  cores.onchange = () => (scroller.scrollTop = launch.cores[cores.selectedIndex].top);
  byId("tools").onchange = scroller.onscroll = () => view.changed();
  new ResizeObserver(() => view.fit()).observe(scroller);
}

/** @type {(launch: Launch, spot: Spot | undefined, event: PointerEvent) => void} */
function showTip(launch, spot, { clientX, clientY }) {
  const tip = byId("tip");
  tip.hidden = !spot;
  if (!spot) return;
  const set = setOf(launch, spot);
  tip.replaceChildren(
    make("b", titleOf(launch, spot)),
    make("div", reasonOf(launch, spot)),
    quoted(lineOf(launch, spot.row)),
    set >= 0 ? quoted(lineOf(launch, workBefore(launch, set)), "awaits ") : "",
  );
  tip.style.left = "0"; // so that it has room to be measured
  tip.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${clientY + tip.offsetHeight + 20 > innerHeight ? clientY - tip.offsetHeight - 12 : clientY + 16}px`;
}
