// Building the page. Strings always become text nodes, so nothing typed or uploaded is ever markup.

function fill(node, classes, parts) {
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const part of parts.flat(Infinity)) {
    if (part === null || part === undefined || part === false) continue;
    if (part instanceof Node || typeof part !== "object") {
      node.append(part);
      continue;
    }
    for (const [key, value] of Object.entries(part)) {
      if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
      else if (value !== false && value !== undefined) node.setAttribute(key, value);
    }
  }
  return node;
}

/** el("p.quiet", { title: "…" }, "text", child) */
export function el(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElement(tag), classes, parts);
}

export function svg(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

export const card = (span, ...parts) => el(`section.card.span-${span}`, parts);
export const button = (label, onclick, kind = "") => el(`button${kind}`, { type: "button", onclick }, label);
export const fixed = (value, digits = 2) =>
  value === null
    ? "∞"
    : Number(value)
        .toFixed(digits)
        .replace(/^-(?=[0.]*$)/, "")
        .replace("-", "−");
export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
export const visible = (token) => token.replaceAll(" ", "·").replaceAll("\n", "\\n");

/** Each control shows settings[key], and writes to it before it calls `changed`. */
export function slider(label, settings, key, [min, max, step], changed) {
  const shown = el("span.value");
  const input = el("input", { type: "range", min, max, step, "aria-label": label });
  const node = el("label.slider", label, shown, input);
  node.refresh = () => {
    input.value = settings[key];
    shown.textContent = fixed(settings[key], step < 1 ? 2 : 0);
  };
  input.oninput = () => {
    settings[key] = input.valueAsNumber;
    node.refresh();
    changed();
  };
  node.refresh();
  return Object.assign(node, { input });
}

export function choice(label, settings, key, options, changed) {
  const input = el("select", { "aria-label": label });
  const node = el("label", label, input);
  node.refresh = (list = options) => {
    options = list;
    const all = new Set([...options.map(String), String(settings[key])]);
    input.replaceChildren(...[...all].map((value) => el("option", { value }, value)));
    input.value = settings[key];
  };
  input.onchange = () => {
    settings[key] = typeof settings[key] === "number" ? Number(input.value) : input.value;
    changed();
  };
  node.refresh();
  return node;
}

export function field(label, settings, key, changed, kind = "input") {
  const input = el(kind, { spellcheck: "false", rows: 1, "aria-label": label });
  const node = el(kind === "textarea" ? "label.grow" : "label", label, input);
  node.refresh = () => (input.value = settings[key]);
  input[kind === "textarea" ? "oninput" : "onchange"] = () => {
    settings[key] = input.value;
    changed();
  };
  node.refresh();
  return Object.assign(node, { input });
}

export function filePicker(label, accept, picked) {
  const input = el("input", { type: "file", accept, hidden: true });
  input.onchange = () => {
    if (input.files[0]) picked(input.files[0]);
    input.value = "";
  };
  return el(
    "span",
    button(label, () => input.click()),
    input,
  );
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

function cell(value, title) {
  if (typeof value === "string") return el(title.startsWith(">") ? "td.right" : "td", value);
  const bar = el(value.share < 0 ? "span.bar.negative" : "span.bar");
  bar.style.width = `${5 * Math.min(1, Math.abs(value.share))}rem`;
  return el("td", bar);
}

function table({ columns, rows, marked }) {
  const headed = columns.some(Boolean);
  const head =
    headed &&
    el(
      "tr",
      columns.map((title) => el(title.startsWith(">") ? "th.right" : "th", title.replace(">", ""))),
    );
  const body = rows.map((row, i) =>
    el(
      marked.includes(i) ? "tr.marked" : "tr",
      row.map((value, j) => cell(value, columns[j])),
    ),
  );
  return el("div.scrolls", el(headed ? "table.headed" : "table", head, body));
}

/** The same blocks that the command line prints. */
export function showBlocks(holder, blocks) {
  const kinds = {
    Heading: (block) => el("h3", block.text),
    Text: (block) => el(`p.${block.tone}`, block.text),
    Code: (block) => el("pre", block.text),
    Table: table,
  };
  holder.replaceChildren(...blocks.map((block) => kinds[block.kind](block)));
}
