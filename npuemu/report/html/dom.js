// @ts-check
// The few ways in which the script touches the page. Strings always become text nodes.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [_type]
 */
const byId = (id, _type) => /** @type {T} */ (document.getElementById(id));

/** @type {(name: string, ...children: (Node | string)[]) => HTMLElement} */
function make(name, ...children) {
  const element = document.createElement(name);
  element.append(...children);
  return element;
}

/** @type {(label: string, onclick: () => void) => HTMLElement} */
const button = (label, onclick) => Object.assign(make("button", label), { onclick });

/** @type {(value: number, digits?: number) => string} */
const figure = (value, digits = 1) => value.toLocaleString("en-US", { maximumFractionDigits: digits });

/**
 * A canvas, cleared and as sharp as the screen, on which to draw in CSS pixels.
 * @param {string} id
 * @param {number} width
 * @param {number} height
 */
function blank(id, width, height) {
  const canvas = byId(id, HTMLCanvasElement),
    ratio = devicePixelRatio;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return Object.assign(pen, {
    font: "11px system-ui, sans-serif",
    textBaseline: "middle",
    imageSmoothingEnabled: false,
  });
}

/** @type {(colour: string) => number[]} From #rrggbb. */
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/** @type {(width: number, height: number, pixels: Uint8ClampedArray<ArrayBuffer>) => OffscreenCanvas} */
function picture(width, height, pixels) {
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d")?.putImageData(new ImageData(pixels, width, height), 0, 0);
  return canvas;
}
