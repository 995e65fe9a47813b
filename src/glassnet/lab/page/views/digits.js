import { button, card, choice, download, el, filePicker, fixed, percent, showBlocks, svg } from "../dom.js";
import { bars, chart, figure, heatmap, pressable, sign, text } from "../figures.js";

export const title = "Digits";
export const intro =
  "A network is learning MNIST's handwritten digits as you watch. Draw one and follow it to ten answers. Click a cell of the confusion matrix to see those mistakes.";
export const defaults = { preset: "default", seed: 0, example: 0, remedy: "more hard cases" };
const REMEDIES = [
  "more data",
  "more hard cases",
  "augmentation",
  "longer training",
  "lower rate",
  "more neurons",
  "another layer",
];

export function build(s, session) {
  const [training, reading, looking, saving, trying] = [
    session.channel(),
    session.channel(train),
    session.channel(train),
    session.channel(),
    session.channel(),
  ];
  const [flow, curves, weights, matrix, gallery, spread] = [
    "From pixels to an answer",
    "Learning",
    "First-layer weights",
    "Confusion matrix",
    "Test examples",
    "4 ↔ 9 mistakes, one dot for each seed",
  ].map((name) => figure(name));
  const [summary, verdict, outcome] = [
    el("span.strong", { id: "summary" }),
    el("p.strong", { id: "verdict" }),
    el("div", { id: "outcome" }),
  ];
  const [progress, trial] = [
    el("progress", { value: 0, "aria-label": "Training" }),
    el("progress", { hidden: true, "aria-label": "Experiment" }),
  ];
  let [picture, cell, turn, counts] = [null, [4, 9], null, null];

  async function read() {
    const result = await (picture
      ? reading.ask("digits/read", picture)
      : reading.ask("digits/example", { index: s.example }));
    if (!result) return;
    drawFlow(flow, result);
    flow.retitle(`From pixels to an answer${s.preset === "best" ? " (16 neurons of each layer)" : ""}`);
    verdict.textContent = `It reads ${picture ? "your digit" : `test example ${s.example}`} as ${result.label}.`;
  }

  async function open(pair) {
    cell = pair;
    drawMatrix(matrix, counts, cell, open);
    const result = await looking.ask("digits/mistakes", { actual: pair[0], predicted: pair[1] });
    if (result && counts)
      drawExamples(gallery, result, pair, (index) => read(([picture, s.example] = [null, index])));
  }

  async function train() {
    const mine = (turn = Symbol("turn"));
    counts = null;
    matrix.draw(382, 60, text(0, 30, "It comes when the training ends.", "start", ".soft"));
    gallery.draw(760, 60);
    const design = await training.ask("digits/start", { preset: s.preset, seed: s.seed });
    for (let state = design; state && turn === mine && state.done !== 1;) {
      state = await training.ask("digits/advance");
      if (!state || turn !== mine) return;
      progress.value = state.done;
      summary.textContent = `${design.sizes.join("-")}, ${design.parameters.toLocaleString("en")} parameters: training…`;
      drawLearning(curves, state.history);
      weights.draw(
        440,
        132,
        state.weights.map((heat, i) =>
          heatmap(heat, { x: 1 + 55 * (i % 8), y: 8 + 60 * Math.floor(i / 8), width: 52, height: 52 }),
        ),
      );
      read();
    }
    const result = design && turn === mine && (await training.ask("digits/test"));
    if (!result) return;
    summary.textContent = summary.textContent.replace(
      "training…",
      `${percent(result.accuracy, 2)} right on the test set.`,
    );
    counts = result.matrix;
    open(cell);
  }

  async function experiment() {
    trial.hidden = false;
    let state = await trying.ask("remedy/start", { remedy: s.remedy });
    while (state && !state.variants) state = await trying.ask("remedy/advance");
    trial.hidden = true;
    if (!state) return;
    showBlocks(outcome, state.blocks.slice(1));
    drawSpread(spread, state.variants);
    spread.hidden = false;
  }

  async function save() {
    const file = await saving.ask("digits/download");
    if (file) download(file, "digits.safetensors");
  }

  const pad = drawingPad((blob) => read((picture = blob)));
  const next = () => read(pad.clear(), (picture = null), (s.example = (s.example + 1) % 10000));
  spread.hidden = true;
  train();
  return [
    card(
      12,
      el(
        "div.row",
        button("Train again", () => train(s.seed++), ".main"),
        choice("recipe", s, "preset", ["default", "lecture", "best"], train),
        button("Download the model", save),
        el("p.grow", summary),
      ),
      progress,
      training.status,
      saving.status,
    ),
    card(
      3,
      el("h2", "Draw a digit"),
      pad,
      el(
        "div.row",
        button("Clear", pad.clear),
        button("Example", next),
        filePicker("Upload", "image/*", (file) => read((picture = file))),
      ),
      el("p.hint", "The recipe “best” reads handwriting far better."),
      reading.status,
    ),
    card(5, flow, verdict),
    card(4, curves, weights),
    card(4, matrix),
    card(8, gallery, looking.status),
    card(
      12,
      el("h2", "It mixes up 4 and 9. What helps?"),
      el(
        "p.hint",
        "The experiment trains networks of its own. Its baseline sees fewer examples, so that more data is there to be had.",
      ),
      el(
        "div.row",
        choice("remedy", s, "remedy", REMEDIES, () => {}),
        button("Run the experiment", experiment, ".main"),
      ),
      trial,
      trying.status,
      outcome,
      spread,
    ),
  ];
}

function drawingPad(drawn) {
  const pad = el("canvas.pad", { width: 160, height: 160, role: "img", "aria-label": "Drawing pad" });
  const pen = Object.assign(pad.getContext("2d", { willReadFrequently: true }), {
    lineWidth: 10,
    lineCap: "round",
    lineJoin: "round",
    fillStyle: "white",
  });
  const place = (event) => [event.offsetX, event.offsetY].map((offset) => (offset * 160) / pad.clientWidth);
  pad.clear = () => pen.fillRect(0, 0, 160, 160);
  pad.onpointerdown = (event) => {
    pad.setPointerCapture(event.pointerId);
    pen.beginPath();
    pen.moveTo(...place(event));
  };
  pad.onpointermove = (event) => {
    if (!pad.hasPointerCapture(event.pointerId)) return;
    pen.lineTo(...place(event));
    pen.stroke();
    const bytes = Uint8Array.from(atob(pad.toDataURL().split(",")[1]), (letter) => letter.charCodeAt(0));
    drawn(new Blob([bytes]));
  };
  pad.clear();
  return pad;
}

function drawFlow(holder, { seen, layers, label, are_probabilities: areProbabilities }) {
  const hidden = layers.slice(0, -1).map((values, layer) => {
    const [x, largest] = [165 + 60 * layer, Math.max(1e-9, ...values.map(Math.abs))];
    const dots = values.map((value, i) => {
      const place = { cx: x, cy: 36 + 18 * i, r: 8 };
      return [
        svg(`circle.${sign(value)}`, place, { opacity: Math.abs(value) / largest }),
        svg("circle.frame", place, svg("title", fixed(value, 3))),
      ];
    });
    return [text(x, 10, `layer ${layer}`, "middle", ".soft"), dots];
  });
  const answers = layers.at(-1).map((value, digit) => ({
    label: String(digit),
    value,
    shown: areProbabilities ? percent(value) : fixed(value, 3),
    bold: String(digit) === label,
  }));
  holder.draw(
    460,
    320,
    text(62, 95, "what it sees", "middle", ".soft"),
    heatmap(seen, { x: 2, y: 110, width: 120, height: 120 }),
    [138, 192, 252].map((x) => svg("path.stroke", { d: `M${x} 164l6 6-6 6`, "stroke-width": 2 })),
    hidden,
    text(292, 10, areProbabilities ? "probabilities" : "activations", "start", ".soft"),
    bars(answers, 292, 460, 26, 29),
  );
}

function drawLearning(holder, history) {
  const line = (name, values) => ({ name, points: values.map((value, i) => [i + 1, value]) });
  holder.draw(
    360,
    200,
    chart(
      [line("training cost", history.cost), line("validation cost", history.validation_cost)],
      "epoch",
      [360, 200],
      [0],
    ).shapes,
  );
}

function drawMatrix(holder, counts, chosen, open) {
  const worst = Math.max(5, ...counts.flatMap((row, i) => row.filter((_, j) => i !== j)));
  const cells = counts.map((row, i) => [
    text(28, 53 + 34 * i, i, "middle", ".bold"),
    text(57 + 34 * i, 26, i, "middle", ".bold"),
    row.map((count, j) => {
      const box = { x: 40 + 34 * j, y: 36 + 34 * i, width: 33, height: 33, rx: 3 };
      return [
        svg(i === j ? "rect.positive" : "rect.negative", box, {
          opacity: i === j ? 0.3 : 0.04 + (0.7 * count) / worst,
        }),
        svg(
          String(chosen) === String([i, j]) ? "rect.target.outline" : "rect.target",
          box,
          pressable(`${i} read as ${j}`, () => open([i, j])),
        ),
        text(box.x + 16.5, box.y + 17, count || ""),
      ];
    }),
  ]);
  const side = svg(
    "g",
    { transform: "translate(8 205) rotate(-90)" },
    text(0, 0, "the right answer", "middle", ".soft"),
  );
  holder.draw(382, 378, text(210, 8, "the network's answer", "middle", ".soft"), side, cells);
}

function drawExamples(holder, { count, examples }, [actual, predicted], choose) {
  const pictures = examples.map(({ index, image }, i) => {
    const box = { x: 1 + 95 * (i % 8), y: 30 + 105 * Math.floor(i / 8), width: 84, height: 84 };
    return [
      heatmap(image, box),
      svg(
        "rect.target",
        box,
        pressable(`Test example ${index}`, () => choose(index)),
      ),
      text(box.x + 42, box.y + 93, `#${index}`, "middle", ".soft"),
    ];
  });
  holder.draw(
    760,
    345,
    text(
      0,
      12,
      `${count} times, a ${actual} was read as ${predicted}.${count ? " Click one to follow it through the network." : ""}`,
      "start",
    ),
    pictures,
  );
}

function drawSpread(holder, variants) {
  const most = Math.max(1, ...variants.flatMap((variant) => variant.pair_errors));
  const x = (count) => 130 + (740 * count) / most;
  const rows = variants.map(({ name, pair_errors: errors }, i) => [
    text(120, 18 + 28 * i, name, "end"),
    svg("path.frame", { d: `M130 ${18 + 28 * i}H870` }),
    errors.map((count) =>
      svg(i ? "circle.positive" : "circle.soft", { cx: x(count), cy: 18 + 28 * i, r: 7, opacity: 0.6 }),
    ),
  ]);
  holder.draw(
    900,
    80,
    rows,
    [0, most].map((count) => text(x(count), 70, count, "middle", ".soft")),
  );
}
