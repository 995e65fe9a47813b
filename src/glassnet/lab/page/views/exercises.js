import { button, card, choice, el, showBlocks } from "../dom.js";

export const title = "Exercises";
export const intro =
  "Work each step on paper and type it in. A slip costs only its own step: what follows from it still counts.";
export const defaults = { kind: "neuron", seed: 1 };
const KINDS = ["neuron", "network", "attention", "temperature", "pronoun", "claims"];
const MARKS = { right: "✓", follows: "✓", slip: "✗", wrong: "✗" };

export function build(s, session) {
  const channel = session.channel();
  const [statement, answers, score, working] = [
    el("div"),
    el("div.answers"),
    el("p.strong", { id: "score", role: "status" }),
    el("div", { id: "working" }),
  ];
  const reveal = button("Show the worked solution", async () => {
    const result = await channel.ask("exercise/solution", { ...s });
    if (result) showBlocks(working, result.blocks);
  });
  const solution = card(5, el("h2", "Solution"), reveal, working);
  let problem, rows;

  async function pose() {
    const result = await channel.ask("exercise/problem", { ...s });
    if (!result) return;
    problem = result;
    rows = problem.parts.map(({ name, options }, i) => {
      const input = options
        ? el(
            "select",
            ["", ...options].map((option) => el("option", option)),
          )
        : el("input.short", { autocomplete: "off" });
      input.id = `part-${i}`;
      return {
        name,
        input,
        label: el("label", { for: input.id }, options ? name : `${name} =`),
        feedback: el("span"),
      };
    });
    statement.replaceChildren(el("h2", problem.title), ...problem.statement.map((line) => el("p", line)));
    answers.replaceChildren(...rows.flatMap(({ label, input, feedback }) => [label, input, feedback]));
    [score, working].forEach((node) => node.replaceChildren());
    solution.hidden = !problem.has_solution;
  }

  async function check(event) {
    event.preventDefault();
    const result = await channel.ask("exercise/check", {
      ...s,
      answers: Object.fromEntries(rows.map(({ name, input }) => [name, input.value])),
    });
    if (!result) return;
    for (const { name, feedback } of rows) {
      const verdict = result.parts[name];
      feedback.textContent = verdict ? `${MARKS[verdict.outcome]} ${verdict.feedback}` : "";
      feedback.className = verdict ? `verdict-${verdict.outcome}` : "";
    }
    score.textContent = `${Object.values(result.parts).reduce((sum, verdict) => sum + verdict.points, 0)} of ${problem.points} points`;
  }

  pose();
  return [
    card(
      12,
      el(
        "div.row",
        choice("kind", s, "kind", KINDS, pose),
        button("Another problem", () => pose(s.seed++)),
      ),
      channel.status,
    ),
    card(
      7,
      statement,
      el("form", { onsubmit: check }, answers, el("div.row", el("button.main", "Check"), score)),
    ),
    solution,
  ];
}
