// Figures are SVG, so that each can be saved as it is, or as PNG.
import { button, download, el, fixed, svg } from "./dom.js";

// Pictures are drawn with see-through colours, so that they suit the light and the dark page.
export const [NEGATIVE, POSITIVE, GREY] = [
  [221, 104, 16],
  [21, 131, 196],
  [125, 135, 150],
];
export const CLASS_COLOURS = [NEGATIVE, POSITIVE, [0, 158, 115], [204, 121, 167], [230, 185, 0], GREY];
export const sign = (value) => (value < 0 ? "negative" : "positive");
const SAVED_STYLES = [
  "fill",
  "stroke",
  "stroke-width",
  "stroke-linecap",
  "font",
  "paint-order",
  "image-rendering",
  "white-space",
];

export function figure(title, kind = "") {
  const drawing = svg("svg.drawing", { role: "group", "aria-label": title, viewBox: "0 0 400 60" });
  const saves = ["SVG", "PNG"].map((format) => {
    const save = button(format, () => saveFigure(drawing, title, format), ".quiet");
    save.ariaLabel = `Save “${title}” as ${format}`;
    return save;
  });
  const caption = el("span", title);
  const node = el(`figure${kind}`, el("figcaption", caption, saves), el("div.scrolls", drawing));
  node.retitle = (words) => (caption.textContent = words);
  node.draw = (width, height, ...parts) => {
    const focused = drawing.contains(document.activeElement) && document.activeElement.ariaLabel;
    drawing.setAttribute("viewBox", `0 0 ${width} ${height}`);
    drawing.replaceChildren(svg("g", parts));
    if (focused)
      [...drawing.querySelectorAll("[tabindex]")].find((part) => part.ariaLabel === focused)?.focus();
  };
  return node;
}

async function saveFigure(drawing, title, format) {
  const copy = drawing.cloneNode(true);
  const originals = [drawing, ...drawing.querySelectorAll("*")];
  [copy, ...copy.querySelectorAll("*")].forEach((part, i) => {
    const style = getComputedStyle(originals[i]);
    for (const name of SAVED_STYLES) part.style.setProperty(name, style.getPropertyValue(name));
  });
  const { width, height } = drawing.viewBox.baseVal;
  copy.setAttribute("width", width);
  copy.setAttribute("height", height);
  copy.prepend(
    svg("rect", {
      width,
      height,
      fill: getComputedStyle(drawing.closest(".card")).backgroundColor,
      stroke: "none",
    }),
  );
  const text = new XMLSerializer().serializeToString(copy);
  const name = `${title.toLowerCase().replace(/\W+/g, "-")}.${format.toLowerCase()}`;
  if (format === "SVG") return download(new Blob([text], { type: "image/svg+xml" }), name);
  const picture = el("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await picture.decode();
  const canvas = el("canvas", { width: 3 * width, height: 3 * height });
  canvas.getContext("2d").drawImage(picture, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(blob, name));
}

export const shadesOf = (heat) => Int8Array.from(atob(heat.shades), (letter) => letter.charCodeAt(0));
const canvas = el("canvas");

/** `colourAt(row, column)` gives [red, green, blue] and a strength from 0 to 127. */
export function pixels(rows, columns, box, colourAt) {
  const image = new ImageData(columns, rows);
  for (let i = 0; i < rows * columns; i++) {
    const [colour, strength] = colourAt(Math.floor(i / columns), i % columns);
    image.data.set(colour, 4 * i);
    image.data[4 * i + 3] = 2 * strength;
  }
  Object.assign(canvas, { width: columns, height: rows });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return svg("image", { ...box, href: canvas.toDataURL(), preserveAspectRatio: "none" });
}

export function heatmap(heat, box) {
  const [shades, [rows, columns]] = [shadesOf(heat), heat.shape];
  const colourAt = (row, column) => {
    const shade = shades[row * columns + column];
    return [shade < 0 ? NEGATIVE : POSITIVE, Math.abs(shade)];
  };
  return [pixels(rows, columns, box, colourAt), svg("rect.frame", box)];
}

export const text = (x, y, words, anchor = "middle", kind = "") =>
  svg(`text${kind}`, { x, y, "text-anchor": anchor, "dominant-baseline": "central" }, words);
export const clipped = (words, most) => (words.length > most ? `${words.slice(0, most - 1)}…` : words);

/** Attributes that make a shape work like a button, by pointer and by keyboard. */
export const pressable = (label, action) => ({
  role: "button",
  tabindex: 0,
  "aria-label": label,
  onpointerdown: action,
  onkeydown: (event) => {
    if (!["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    action();
  },
});

/** A connection whose colour is its value's sign, and whose width is `strength`, from 0 to 1. */
export function link([x1, y1], [x2, y2], value, strength, kind = "") {
  const d = `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;
  return svg(`path.stroke.${sign(value)}${kind}`, {
    d,
    "stroke-width": 0.5 + 5.5 * strength,
    opacity: 0.3 + 0.65 * strength,
  });
}

/** Labelled bars, from the top down, between `left` and `right`. */
export function bars(rows, left, right, top, step = 22, largest = 1) {
  return rows.map(({ label, value, shown, bold }, i) => {
    const [y, width] = [top + step * (i + 0.5), (right - left - 60) * Math.min(1, Math.abs(value) / largest)];
    return [
      text(left - 6, y, clipped(label, 13), "end", bold ? ".bold" : ""),
      svg(`rect.${sign(value)}`, { x: left, y: y - step * 0.33, width, height: step * 0.66, rx: 2 }),
      text(left + width + 5, y, shown, "start", bold ? ".bold" : ".soft"),
    ];
  });
}

function ticks(low, high) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  const digits = Math.max(0, -Math.floor(Math.log10(step)));
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => [
    (first + i) * step,
    fixed((first + i) * step, digits),
  ]);
}

/** Lines on axes. Each has `points` and a `name`; the second is dashed. Returns the shapes and the scales. */
export function chart(lines, xLabel, [width, height], include = []) {
  const all = lines.flatMap((line) => line.points).filter(([, y]) => y !== null);
  const range = (values) => {
    const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 1];
    return [low, high - low > 1e-9 ? high : low + 1];
  };
  const [[x0, x1], [y0, y1]] = [range(all.map(([x]) => x)), range([...all.map(([, y]) => y), ...include])];
  const x = (value) => 44 + ((value - x0) / (x1 - x0)) * (width - 58);
  const y = (value) => height - 36 - ((value - y0) / (y1 - y0)) * (height - 64);
  const shapes = [
    ticks(y0, y1).map(([at, label]) => [
      svg("path.frame", { d: `M44 ${y(at)}H${width - 14}` }),
      text(38, y(at), label, "end", ".soft"),
    ]),
    ticks(x0, x1).map(([at, label]) => text(x(at), height - 24, label, "middle", ".soft")),
    text(width / 2 + 15, height - 8, xLabel, "middle", ".soft"),
    lines.map(({ points, name }, i) => {
      const style = { "stroke-width": 2.5, "stroke-dasharray": i ? "5 6" : false };
      const kind = i ? "path.stroke" : "path.stroke.positive";
      const d = points
        .filter(([, b]) => b !== null)
        .map(([a, b], n) => `${n ? "L" : "M"}${x(a)} ${y(b)}`)
        .join("");
      return [
        svg(kind, { d }, style),
        svg(kind, { d: `M${46 + 130 * i} 10h22` }, style),
        text(74 + 130 * i, 10, name, "start"),
      ];
    }),
  ];
  return { shapes, x, y };
}
