import { percent, svg, visible } from "../dom.js";
import { POSITIVE, bars, clipped, heatmap, link, pixels, pressable, shadesOf, text } from "../figures.js";

/** Tokens run down the picture and the stages across it. The chosen block is opened up. */
export function drawPipeline(holder, shown, choose) {
  const rows = shown.ids.length;
  const [top, step] = [44, Math.max(21, 170 / rows)];
  const [bottom, y] = [top + rows * step, (row) => top + (row + 0.5) * step];
  const [query, predicting] = [shown.position - shown.first, shown.predicting - shown.first];
  const [left, opened, right] = [262, 270, 1010];
  const narrow = (right - left - opened) / Math.max(1, shown.guesses.length - 1);
  const start = (block) => left + block * narrow + (block > shown.block ? opened - narrow : 0);

  const tokens = shown.ids.map((id, row) => [
    svg(
      row === query ? "rect.panel.chosen" : "rect.panel",
      { x: 2, y: y(row) - 9, width: 98, height: 18, rx: 4 },
      { role: "button", onpointerdown: () => choose({ token: shown.first + row }) },
    ),
    text(8, y(row), clipped(visible(shown.tokens[shown.first + row]), 12), "start"),
    text(146, y(row), id, "end", ".soft"),
    svg(row === predicting ? "path.stroke.positive" : "path.frame", {
      d: `M252 ${y(row)}H${row === predicting ? right + 8 : right - 6}`,
      "stroke-width": row === predicting ? 2.5 : 1,
      "pointer-events": "none",
    }),
  ]);
  const every = Math.ceil(26 / narrow); // so that labels do not run together
  const blocks = shown.guesses.map((guess, block) => {
    const [x, width] = [start(block), (block === shown.block ? opened : narrow) - Math.min(6, narrow / 4)];
    const labelled = (shown.guesses.length - 1 - block) % every === 0;
    const slanted = svg(
      "g",
      { transform: `translate(${x + width / 2} ${bottom + 12}) rotate(38)` },
      text(0, 0, clipped(visible(guess.text), 11), "start"),
    );
    return [
      svg(
        block === shown.block ? "rect.panel.chosen" : "rect.panel",
        { x, y: top - 4, width, height: bottom - top + 8, rx: 5 },
        pressable(`Open block ${block}`, () => choose({ block })),
      ),
      labelled && block !== shown.block && text(x + width / 2, top - 14, block, "middle", ".soft"),
      (labelled || block === shown.block) && slanted,
    ];
  });
  const x = start(shown.block);
  const inside = [
    text(x + 85, top - 14, `${shown.block}: attention, head ${shown.head}`, "middle", ".bold"),
    text(x + 218, top - 14, "feed-forward", "middle", ".bold"),
    shown.weights.map((weight, row) => [
      weight > 0 && link([x + 48, y(row)], [x + 160, y(query)], 1, Math.sqrt(weight)),
      text(x + 42, y(row), weight > 0 ? percent(weight, 0) : "–", "end", ".outlined"),
      svg("rect.box", { x: x + 196, y: y(row) - 6, width: 44, height: 12, rx: 3 }),
    ]),
    svg("circle", { cx: x + 160, cy: y(query), r: 5 }),
  ];
  const likeliest = shown.next.slice(0, 7).map((token, i) => ({
    label: visible(token.text),
    value: token.probability,
    shown: percent(token.probability),
    bold: !i,
  }));
  const stages = [
    [2, "1. Tokens"],
    [156, "2. Vectors"],
    [left, "3. Blocks"],
    [right + 20, shown.causal ? "4. Next token" : "4. Token at the mask"],
  ];
  holder.draw(
    1240,
    bottom + 68,
    stages.map(([at, name]) => text(at, 9, name, "start", ".bold")),
    blocks,
    tokens,
    heatmap(shown.embeddings, { x: 156, y: top, width: 96, height: bottom - top }),
    inside,
    text(left - 6, bottom + 20, "its guess if it stopped here:", "end", ".soft"),
    bars(likeliest, right + 100, 1240, bottom - 7 * 24, 24, Math.max(0.3, shown.next[0].probability)),
  );
}

export function drawHeads(holder, shown, switchedOff, choose) {
  const [shades, [blocks, heads, cells]] = [shadesOf(shown.heads), shown.heads.shape];
  const size = 340 / heads;
  const picture = pixels(
    blocks * cells,
    heads * cells,
    { x: 36, y: 32, width: 340, height: blocks * size },
    (row, column) => {
      const square = Math.floor(row / cells) * heads + Math.floor(column / cells);
      return [POSITIVE, shades[(square * cells + (row % cells)) * cells + (column % cells)]];
    },
  );
  const box = (block, head) => ({ x: 36 + head * size, y: 32 + block * size, width: size, height: size });
  const every = Math.ceil(16 / size);
  const squares = shown.habits.map((habits, block) => [
    block % every === 0 && text(30, 32 + (block + 0.5) * size, block, "end", ".soft"),
    habits.map((habit, head) => [
      block === 0 && head % every === 0 && text(36 + (head + 0.5) * size, 23, head, "middle", ".soft"),
      svg(
        "rect.frame",
        box(block, head),
        {
          role: "button",
          "pointer-events": "all",
          "data-head": `${block}.${head}`,
          onpointerdown: () => choose({ block, head }),
        },
        svg("title", `Block ${block}, head ${head}${habit ? `: ${habit}` : ""}`),
      ),
      switchedOff.includes(`${block}.${head}`) &&
        svg("path.stroke.negative", {
          d: `M${box(block, head).x} ${box(block, head).y}l${size} ${size}m0 ${-size}l${-size} ${size}`,
          "stroke-width": 3,
          "pointer-events": "none",
        }),
    ]),
  ]);
  const side = svg(
    "g",
    { transform: `translate(7 ${32 + (blocks * size) / 2}) rotate(-90)` },
    text(0, 0, "block", "middle", ".soft"),
  );
  holder.draw(
    380,
    35 + blocks * size,
    text(206, 7, "head", "middle", ".soft"),
    side,
    picture,
    squares,
    svg("rect.frame.chosen", box(shown.block, shown.head)),
  );
}
