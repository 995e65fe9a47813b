import { button, card, choice, el, field, fixed, percent, showBlocks, slider, visible } from "../dom.js";
import { bars, chart, figure, text } from "../figures.js";
import { serverStatus } from "../server.js";
import { drawHeads, drawPipeline } from "./transformer-figures.js";

export const title = "Transformer";
export const intro =
  "Type any sentence. Click a block to open it, a token to follow its attention, or a head in the grid. Then switch that head off and watch the prediction move.";
export const defaults = {
  model: "gpt2",
  text: "The trophy did not fit in the suitcase because it was too",
  block: 4,
  head: 3,
  token: -1,
  off: "",
  temperature: 1,
  other: "The trophy did not fit in the car because it was too",
  words: "king man woman",
};
const OWN = "your GPT";
// A model that fills gaps gets the same example, with a gap at its end.
const isExample = (text) => ["", " [MASK].", " <mask>."].some((end) => text === defaults.text + end);

export function build(s, session) {
  const [looking, heating, drawing, comparing, asking] = Array.from({ length: 5 }, () => session.channel());
  const [pipeline, heads, next] = [
    figure("From text to the next token", ".wide"),
    figure("All heads"),
    figure("The next token"),
  ];
  const sides = [figure("In this text"), figure("In the other")];
  const [chips, notes, steps, near, caveat, habit] = [
    el("div.chips"),
    el("p.hint"),
    el("div", { id: "steps" }),
    el("div", { id: "near" }),
    el("p.strong"),
    el("p.hint"),
  ];
  const offs = () => s.off.split(",").filter(Boolean);
  const scene = () => ({
    model: s.model,
    text: s.text,
    block: s.block,
    head: s.head,
    token: s.token < 0 ? null : s.token,
    off: offs().map((name) => name.split(".")),
  });
  let shown, lastModel;

  const sentence = field("text", s, "text", () => choose({ token: -1 }), "textarea");
  const models = choice("model", s, "model", [s.model], changeModel);
  const [blockChoice, headChoice] = ["block", "head"].map((key) => choice(key, s, key, [], look));
  const toggle = button("Switch this head off", () => {
    const name = `${s.block}.${s.head}`;
    choose({
      off: (offs().includes(name) ? offs().filter((other) => other !== name) : [...offs(), name]).join(","),
    });
  });
  const sample = button(
    "Draw the next token",
    async () => {
      const result = await drawing.ask("transformer/draw", { scene: scene(), temperature: s.temperature });
      if (result) sentence.refresh(choose({ text: result.text, token: -1 }));
    },
    ".main",
  );

  function choose(changes) {
    Object.assign(s, changes);
    look();
  }

  function changeModel() {
    models.refresh();
    choose({ off: "", token: -1 });
    findNear();
  }

  function drawNext() {
    const rows = shown.next.map((token, i) => ({
      label: visible(token.text),
      value: token.probability,
      shown: percent(token.probability),
      bold: !i,
    }));
    next.draw(340, 225, bars(rows, 100, 340, 2));
    drawPipeline(pipeline, shown, choose);
  }

  async function look() {
    const asked = JSON.stringify(scene());
    const result = await looking.ask("transformer/look", { scene: scene(), temperature: s.temperature });
    if (!result) return;
    const isNewModel = lastModel !== (lastModel = JSON.parse(asked).model);
    const example = result.causal || !result.mask ? defaults.text : `${defaults.text} ${result.mask}.`;
    if (isNewModel && s.text !== example && isExample(s.text))
      return sentence.refresh(choose({ text: example }));
    shown = result;
    next.retitle(shown.causal ? "The next token" : "The token at the mask");
    if (asked === JSON.stringify(scene())) Object.assign(s, { block: shown.block, head: shown.head });
    blockChoice.refresh([...shown.habits.keys()]);
    headChoice.refresh([...shown.habits[0].keys()]);
    const focused = chips.contains(document.activeElement);
    chips.replaceChildren(
      ...shown.tokens.map((token, i) =>
        el(
          "button",
          { "aria-pressed": String(i === shown.position), onclick: () => choose({ token: i }) },
          visible(token),
        ),
      ),
    );
    if (focused) chips.children[shown.position].focus();
    notes.textContent = [...shown.notes, s.off && `Switched off, as block.head: ${offs().join(", ")}.`].join(
      " ",
    );
    const usual = shown.habits[shown.block][shown.head];
    habit.textContent = `In each square, a row is a token and a column is where it looks.${usual ? ` This head mostly looks at: ${usual}.` : ""}`;
    toggle.textContent = offs().includes(`${s.block}.${s.head}`)
      ? "Switch this head on"
      : "Switch this head off";
    sample.disabled = !shown.causal;
    drawNext();
    drawHeads(heads, shown, offs(), choose);
    showBlocks(steps, shown.steps);
    compare();
  }

  async function reheat() {
    const result = await heating.ask("transformer/heat", { scene: scene(), temperature: s.temperature });
    if (result && shown) drawNext((shown.next = result.next));
  }

  async function compare() {
    const result =
      s.other.trim() && (await comparing.ask("transformer/versus", { scene: scene(), other: s.other }));
    caveat.textContent = result?.note ?? "";
    sides.forEach((side) => (side.hidden = !result));
    if (!result) return;
    result.sides.forEach(({ word, tokens, weights }, i) => {
      const rows = tokens.map((token, n) => ({
        label: visible(token),
        value: weights[n],
        shown: fixed(weights[n], 3),
      }));
      sides[i].draw(
        320,
        26 + 19 * rows.length,
        text(0, 10, `${visible(word)} looks at`, "start", ".soft"),
        bars(rows, 95, 320, 22, 19),
      );
    });
  }

  async function findNear() {
    const words = s.words.split(/[\s,+−]+/).filter((word) => word && word !== "-");
    if (words.length !== 1 && words.length !== 3)
      return asking.say("Give one word, or three for first − second + third.", true);
    const result = await asking.ask("transformer/near", { model: s.model, words });
    if (result) showBlocks(near, result.blocks);
  }

  const another = field("or any name or folder", s, "model", changeModel);
  another.input.value = "";
  serverStatus().then(({ models: offered = [], shared }) => {
    another.hidden = shared;
    if (s.model === defaults.model && offered.length && !offered.includes(s.model)) s.model = offered[0];
    models.refresh([...offered, OWN]);
    look().then(findNear);
  });
  const useOwn = (prompt) => {
    Object.assign(s, { model: OWN, text: prompt, other: "", words: "a" });
    document.querySelectorAll("main label").forEach((control) => control !== another && control.refresh?.());
    changeModel();
    scrollTo({ top: 0, behavior: "smooth" });
  };
  return [
    card(12, el("div.row", sentence, models, another), chips, notes, looking.status),
    card(12, pipeline),
    el(
      "div.stack.span-4",
      card(4, heads, habit, el("div.row", blockChoice, headChoice, toggle)),
      card(
        4,
        next,
        slider("temperature", s, "temperature", [0, 3, 0.05], reheat),
        el("div.row", sample),
        heating.status,
        drawing.status,
      ),
    ),
    card(8, el("h2", "Inside the chosen head"), steps),
    card(
      8,
      el("h2", "The same head in another text"),
      field("other text", s, "other", compare, "textarea"),
      caveat,
      el("div.halves", sides),
      comparing.status,
    ),
    card(
      4,
      el("h2", "Neighbours and analogies"),
      field("one word, or three for first − second + third", s, "words", findNear),
      near,
      asking.status,
    ),
    trainingCard(session.channel(), useOwn),
  ];
}

function trainingCard(channel, useOwn) {
  const [loss, samples, progress] = [
    figure("Loss"),
    el("div", { id: "samples" }),
    el("progress", { value: 0, "aria-label": "Training" }),
  ];
  let settings;
  const open = button("Look inside it", () => useOwn(settings.prompt));
  const start = button(
    "Train on Moby-Dick",
    async () => {
      start.disabled = true;
      let state = (settings = await channel.ask("gpt/start"));
      while (state && state.done !== 1 && (state = await channel.ask("gpt/advance"))) {
        progress.value = state.done;
        const line = (name, key) => ({ name, points: state.checks.map((check) => [check.step, check[key]]) });
        loss.draw(
          560,
          220,
          chart([line("training", "loss"), line("validation", "validation_loss")], "step", [560, 220]).shapes,
        );
        const ends = state.checks.filter((_, i) => i === 0 || i === state.checks.length - 1);
        samples.replaceChildren(
          ...ends.flatMap((check) => [el("h3", `After ${check.step} steps`), el("pre", check.sample)]),
        );
      }
      [start.disabled, open.disabled] = [false, !state];
    },
    ".main",
  );
  open.disabled = true;
  const about = el(
    "p.hint",
    "It learns to guess the next character, by the same loop as the digit network. It takes some ten seconds.",
  );
  return card(
    12,
    el("h2", "Train your own GPT"),
    about,
    el("div.row", start, open),
    progress,
    channel.status,
    el("div.halves", loss, samples),
  );
}
