import { button, card, choice, el, field, filePicker, fixed, percent, slider, svg } from "../dom.js";
import {
  CLASS_COLOURS,
  chart,
  clipped,
  figure,
  heatmap,
  link,
  pixels,
  pressable,
  shadesOf,
  text,
} from "../figures.js";
import { ACTIVATIONS } from "./neuron.js";

export const title = "Playground";
export const intro =
  "Press Play and watch the boundary form. Each square shows one neuron's output over the whole plane. Try the spirals, or the activation “identity”. Click a line to see that weight's chain rule.";
export const defaults = {
  data: "circles",
  hidden: "4,3",
  activation: "tanh",
  optimizer: "sgd",
  rate: 0.1,
  seed: 0,
};
const TOYS = ["circles", "xor", "moons", "spirals"];
const OWN = "your table";
const PHASES = ["Forward", "Cost", "Backward", "Update"];

export function build(s, session) {
  const [channel, probe] = [session.channel(restart), session.channel()];
  const [network, boundary, costs] = [figure("The network"), figure("Its answers"), figure("Cost")];
  const [summary, story, rule] = [
    el("p.strong", { id: "summary" }),
    el("p", { id: "story" }),
    el("pre", { id: "rule" }),
  ];
  const view = { frame: 0, weight: [0, 0, 0], value: 0, example: 0, phase: "", playing: 0, columns: {} };
  let data, frame, seen;

  const play = button("Play", () => setPlaying(!view.playing), ".main");
  const step = button("Step", () => act("advance", { steps: 1 }));
  const rewind = slider("rewind to frame", view, "frame", [0, 0, 1], () =>
    act("rewind", { frame: view.frame }),
  );
  const change = slider("its value", view, "value", [-5, 5, 0.05], () =>
    act("set", { weight: view.weight, value: view.value }),
  );
  const phases = PHASES.map((phase) => button(phase, () => enter(phase)));
  const source = choice("data", s, "data", TOYS, restart);
  const columns = el("div.row");

  function draw() {
    drawNetwork(network, frame, view, seen, pick);
    drawBoundary(boundary, data, frame, view.phase ? seen?.point : null);
    costs.draw(
      340,
      170,
      chart([{ name: "on the training points", points: frame.costs }], "step", [340, 170], [0]).shapes,
    );
    summary.textContent = `Step ${frame.step}: ${percent(frame.accuracy)} right on the test set.`;
    rewind.input.max = frame.costs.length - 1;
    view.frame = frame.frame;
    view.value = frame.weights[view.weight[0]][view.weight[1]][view.weight[2]];
    [rewind, change].forEach((control) => control.refresh());
    phases.forEach((control, i) => (control.ariaPressed = PHASES[i] === view.phase));
  }

  async function inspect() {
    const result = await probe.ask("playground/inspect", { example: view.example, weight: view.weight });
    if (!result) return;
    seen = result;
    rule.textContent = chainRule(seen.rule);
    if (view.phase !== "Update") story.textContent = tell(view.phase, seen, data.names);
    if (view.phase) draw();
  }

  async function act(action, body, keepsPlaying = false) {
    if (!keepsPlaying) setPlaying(false);
    const result = await channel.ask(`playground/${action}`, body);
    if (!result) return null;
    frame = result;
    if (action === "start") {
      const axes = typeof body.data === "string" ? ["x₁", "x₂"] : body.data;
      [data, seen, view.weight] = [{ ...result, axes }, null, [0, 0, 0]];
      setReady(true);
    }
    draw();
    inspect();
    return result;
  }

  function restart() {
    const hidden = s.hidden.split(/[\s,;-]+/).filter(Boolean);
    const chosen =
      s.data === OWN && view.columns.across
        ? [view.columns.across, view.columns.up, view.columns.classes]
        : s.data;
    columns.hidden = s.data !== OWN;
    view.phase = "";
    setPlaying(false);
    setReady(false);
    if (chosen === OWN) return channel.say("Upload the table first.", true);
    if (hidden.length > 5 || !hidden.every((size) => /^[1-8]$/.test(size)))
      return channel.say("Give up to 5 hidden layers of 1 to 8 neurons, such as 4,3.", true);
    const { activation, optimizer, rate, seed } = s;
    act("start", { data: chosen, hidden, activation, optimizer, rate, seed });
  }

  /** Until a start succeeds, what is on screen is not the network that the settings describe. */
  function setReady(ready) {
    for (const control of [play, step, rewind.input, change.input, ...phases]) control.disabled = !ready;
    network.inert = !ready;
  }

  async function setPlaying(playing) {
    const turn = (view.playing = playing && Symbol("turn"));
    play.textContent = playing ? "Pause" : "Play";
    if (playing) view.phase = "";
    while (playing && view.playing === turn) {
      if (!(await act("advance", {}, true)) && view.playing === turn) return setPlaying(false);
      await new Promise(requestAnimationFrame); // so a hidden tab stops training too
    }
  }

  async function enter(phase) {
    setPlaying(false);
    if (phase === "Forward" && view.phase === "Update") view.example++;
    view.phase = phase;
    if (phase !== "Update") return inspect();
    const result = await act("learn", { example: view.example });
    if (result)
      story.textContent = `Every weight moved against its gradient. This point's cost went from ${fixed(result.before, 4)} to ${fixed(result.after, 4)}. Forward takes the next point.`;
  }

  function pick(weight) {
    view.weight = weight;
    draw();
    inspect();
  }

  async function upload(file) {
    setPlaying(false);
    const table = await channel.ask("playground/upload", file);
    if (!table) return;
    Object.assign(view.columns, { across: table.numeric[0], up: table.numeric[1], classes: table.groups[0] });
    const lists = { across: table.numeric, up: table.numeric, classes: table.groups };
    columns.replaceChildren(
      el("span.hint", file.name),
      ...Object.entries(lists).map(([key, list]) => choice(key, view.columns, key, list, restart)),
    );
    s.data = OWN;
    source.refresh([...TOYS, OWN]);
    restart();
  }

  restart();
  const controls = el(
    "div.row",
    play,
    step,
    button("New weights", () => restart(s.seed++)),
    source,
    field("hidden layers", s, "hidden", restart, "input.short"),
    choice("activation", s, "activation", ACTIVATIONS, restart),
    choice("optimizer", s, "optimizer", ["sgd", "momentum", "adam"], restart),
    choice("rate", s, "rate", [0.003, 0.01, 0.03, 0.1, 0.3, 1], restart),
    filePicker("Upload a table", ".csv,.tsv,.txt,.data", upload),
  );
  return [
    card(12, controls, columns, channel.status),
    card(8, network),
    card(4, boundary, summary),
    card(4, el("h2", "One point, step by step"), el("div.row", phases), story),
    card(4, el("h2", "The chosen weight"), rule, change),
    card(4, costs, rewind),
  ];
}

function tell(phase, seen, names) {
  const outputs = seen.values
    .at(-1)
    .map((value) => fixed(value, 3))
    .join(", ");
  if (phase === "Forward")
    return `The ringed point goes in. Each square now shows its neuron's activation, and the output is ${outputs}.`;
  if (phase === "Cost")
    return `The point's class is ${names[seen.label]}, and the output is ${outputs}. That makes a cross-entropy cost of ${fixed(seen.cost, 4)}.`;
  if (phase === "Backward")
    return "Each square now shows ∂C/∂z, found from the right to the left. Each line shows its weight's gradient.";
  return "Press these in turn to follow one point through a whole step of learning.";
}

function chainRule(rule) {
  const whole = rule.a_by_z === null;
  const factors = whole
    ? [rule.cost_by_z, rule.z_by_weight]
    : [rule.cost_by_a, rule.a_by_z, rule.z_by_weight];
  return [
    `layer ${rule.layer}, neuron ${rule.neuron}, input ${rule.input}`,
    `∂C/∂w = ${whole ? "∂C/∂z" : "∂C/∂a · ∂a/∂z"} · ∂z/∂w`,
    `      = ${factors.map((factor) => fixed(factor, 3)).join(" · ")}`,
    `      = ${fixed(rule.gradient, 4)} for one point`,
  ].join("\n");
}

function drawNetwork(holder, frame, view, seen, pick) {
  const [width, height] = [720, 350];
  const size = Math.min(64, (height - 30) / Math.max(...frame.neurons.map((column) => column.length)) - 6);
  const x = (column) => 30 + size / 2 + (column * (width - 60 - size)) / (frame.neurons.length - 1);
  const y = (column, row) => 24 + ((row + 0.5) * (height - 24)) / frame.neurons[column].length;
  const backward = view.phase === "Backward" && seen;
  const [weights, numbers] = backward
    ? [seen.by_weight, seen.by_z]
    : [frame.weights, view.phase && seen?.values];
  const largest = Math.max(backward ? 1e-9 : 2, ...weights.flat(2).map(Math.abs));
  const links = weights.map((matrix, layer) =>
    matrix.map((row, neuron) =>
      row.map((value, input) => {
        const line = link(
          [x(layer) + size / 2, y(layer, input)],
          [x(layer + 1) - size / 2, y(layer + 1, neuron)],
          value,
          Math.abs(value) / largest,
        );
        const d = line.getAttribute("d");
        const chosen = String(view.weight) === String([layer, neuron, input]);
        const press = pressable(`Layer ${layer}, neuron ${neuron}, input ${input}`, () =>
          pick([layer, neuron, input]),
        );
        return [
          line,
          chosen && svg("path.stroke.halo", { d, "stroke-dasharray": "1 7", "stroke-width": 3.5 }),
          svg("path", { d, fill: "none", stroke: "transparent", "stroke-width": 11 }, press),
        ];
      }),
    ),
  );
  const neurons = frame.neurons.map((column, i) => [
    text(
      x(i),
      9,
      i === 0 ? "inputs" : i === frame.neurons.length - 1 ? "output" : `layer ${i - 1}`,
      "middle",
      ".soft",
    ),
    column.map((heat, row) => {
      const box = { x: x(i) - size / 2, y: y(i, row) - size / 2, width: size, height: size };
      const number = numbers?.[i]?.[row];
      return [
        svg("rect.box", box),
        heatmap(heat, box),
        number !== undefined && text(x(i), y(i, row), fixed(number), "middle", ".outlined.bold"),
      ];
    }),
  ]);
  holder.draw(width, height, links, neurons);
}

function drawBoundary(holder, data, frame, ringed) {
  const [classes, certainty, [cells]] = [
    shadesOf(frame.classes),
    shadesOf(frame.certainty),
    frame.classes.shape,
  ];
  const box = { x: 1, y: 1, width: 338, height: 278 };
  const at = ([x, y]) => ({ cx: 1 + 338 * x, cy: 279 - 278 * y });
  const dot = (label, place, r = 3.4) =>
    svg("circle", place, { r, fill: `rgb(${CLASS_COLOURS[label]})`, stroke: "white", "stroke-width": 0.7 });
  data.dots ??= svg(
    "g",
    data.points.map((point, i) => dot(data.labels[i], at(point), data.points.length < 20 ? 9 : 3.4)),
  );
  const room = 338 / data.names.length;
  holder.draw(
    340,
    302,
    pixels(cells, cells, box, (row, column) => [
      CLASS_COLOURS[classes[row * cells + column]],
      0.5 * certainty[row * cells + column],
    ]),
    svg("rect.frame", box),
    data.dots,
    text(334, 268, `${clipped(data.axes[0], 24)} →`, "end", ".outlined"),
    text(6, 12, `↑ ${clipped(data.axes[1], 24)}`, "start", ".outlined"),
    data.points[ringed] && svg("circle.stroke.halo", at(data.points[ringed]), { r: 11, "stroke-width": 3 }),
    data.names.map((name, i) => [
      dot(i, { cx: 8 + room * i, cy: 293 }, 5),
      text(18 + room * i, 293, clipped(name, Math.floor(room / 8) - 1), "start"),
    ]),
  );
}
