import { button, card, choice, el, fixed, showBlocks, slider, svg } from "../dom.js";
import { chart, figure, link, text } from "../figures.js";

export const title = "One neuron";
export const intro =
  "Drag a weight and watch the output. Then press “Learn one step” a few times: the cost falls, but w₂ stays put while its input is 0.";
export const defaults = { x1: 1, x2: 0, w1: 0.5, w2: -0.4, b: 0.1, y: 1, activation: "sigmoid", rate: 1 };
export const ACTIVATIONS = ["sigmoid", "tanh", "relu", "leaky_relu", "gelu", "silu", "identity", "step"];

export function build(s, session) {
  const channel = session.channel();
  const [diagram, curve] = [figure("The neuron"), figure("Its activation")];
  const [forward, backward] = [el("div", { id: "forward" }), el("div", { id: "backward" })];
  const labels = {
    x1: "input x₁",
    x2: "input x₂",
    w1: "weight w₁",
    w2: "weight w₂",
    b: "bias b",
    y: "target y",
  };
  const sliders = Object.entries(labels).map(([key, label]) =>
    slider(label, s, key, key === "y" ? [-1, 1, 0.05] : [-3, 3, 0.05], update),
  );
  const ask = () =>
    channel.ask("neuron", {
      weights: [s.w1, s.w2],
      bias: s.b,
      inputs: [s.x1, s.x2],
      target: s.y,
      activation: s.activation,
      rate: s.rate,
    });

  async function update() {
    const shown = { ...s };
    const result = await ask();
    if (!result) return;
    drawNeuron(diagram, shown, result);
    drawCurve(curve, result);
    showBlocks(forward, result.forward);
    showBlocks(backward, result.backward);
  }

  async function learn() {
    const result = await ask();
    if (!result) return;
    if (result.stepped.some((value) => Math.abs(value) > 1000))
      return channel.say("Each step overshoots further than the last. Choose a lower rate.", true);
    [s.w1, s.w2, s.b] = result.stepped.map((value) => Number(value.toFixed(6)));
    sliders.forEach((control) => control.refresh());
    update();
  }

  update();
  const choices = el(
    "div.row",
    choice("activation", s, "activation", ACTIVATIONS, update),
    choice("rate η", s, "rate", [0.1, 0.3, 1, 3], update),
  );
  return [
    card(3, sliders, choices, el("div.row", button("Learn one step", learn, ".main")), channel.status),
    card(5, diagram),
    card(4, curve),
    card(5, el("h2", "Forward, and the cost"), forward),
    card(7, el("h2", "Backward: the chain rule"), backward),
  ];
}

function drawNeuron(diagram, s, { z, a, cost }) {
  const node = (x, y, name, value, r = 31) => [
    svg("circle.box", { cx: x, cy: y, r }),
    text(x, y - 10, name, "middle", ".soft"),
    text(x, y + 9, value, "middle", ".bold"),
  ];
  const sources = [
    ["x₁", s.x1, "w₁", s.w1],
    ["x₂", s.x2, "w₂", s.w2],
    ["always", 1, "b", s.b],
  ];
  diagram.draw(
    430,
    290,
    sources.map(([name, value, weightName, weight], i) => {
      const y = 50 + 95 * i;
      const label = text(
        80,
        y + (i === 2 ? 18 : -17),
        `${weightName} = ${fixed(weight)}`,
        "start",
        ".outlined",
      );
      return [
        link([70, y], [205, 145], weight, Math.min(1, Math.abs(weight) / 2)),
        label,
        node(40, y, name, fixed(value)),
      ];
    }),
    svg("path.stroke", { d: "M265 145H345m-8-6 8 6-8 6", "stroke-width": 2 }),
    text(306, 128, s.activation, "middle", ".soft"),
    node(235, 145, "sum z", fixed(z, 3), 35),
    node(385, 145, "output a", fixed(a, 3), 38),
    text(385, 203, `target ${fixed(s.y)}`, "middle", ".soft"),
    text(385, 222, `cost ${fixed(cost, 4)}`, "middle", ".bold"),
  );
}

function drawCurve(holder, { curve, z, a, slope }) {
  const along = (values) => curve.z.map((at, i) => [at, values[i]]);
  const { shapes, x, y } = chart(
    [
      { name: "output a", points: along(curve.a) },
      { name: "slope ∂a/∂z", points: along(curve.slope) },
    ],
    "z",
    [340, 290],
    [0, 1],
  );
  const tangent = svg("path.stroke.halo", {
    d: `M${x(z - 1)} ${y(a - slope)}L${x(z + 1)} ${y(a + slope)}`,
    "stroke-width": 1.5,
  });
  const label = text(
    x(z) + (z < 0 ? 10 : -10),
    y(a) - 14,
    `slope ${fixed(slope, 3)}`,
    z < 0 ? "start" : "end",
    ".outlined.bold",
  );
  holder.draw(340, 290, shapes, tangent, svg("circle", { cx: x(z), cy: y(a), r: 6 }), label);
}
