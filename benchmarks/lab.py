"""How quickly the lab answers in Chromium, and how it bears a class.

python benchmarks/lab.py          times as a person sees them
python benchmarks/lab.py class    40 visitors on this computer for two minutes
"""

import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles

import psutil
from playwright.sync_api import sync_playwright
from timing import print_table, seconds

from glassnet.data.text import SAMPLE_TEXT, read_text
from glassnet.storage.pretrained import load_transformer

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import ask_lab, running_lab

BOOK = read_text(SAMPLE_TEXT)
# From doing something to the first change in an element, measured inside the page.
UNTIL_CHANGE = """async ([target, watched, value]) => {
  const node = document.querySelector(target), start = performance.now();
  const changed = new Promise((done) => new MutationObserver(done).observe(document.querySelector(watched), { childList: true, subtree: true }));
  if (node.onpointermove) { node.hasPointerCapture = () => true; node.onpointermove({ offsetX: value[0], offsetY: value[1] }); }
  else { node.value = value; node.dispatchEvent(new Event("input")); }
  await Promise.race([changed, new Promise((_, fail) => setTimeout(fail, 20000, document.querySelector(".error")?.textContent))]);
  return performance.now() - start;
}"""


def in_a_browser():
    tokenizer, rows = load_transformer("gpt2").tokenizer, []
    ids = tokenizer.encode(BOOK[:20_000])
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        ).new_page()

        def measure(name, target, watched, values):
            times = [
                (page.evaluate(UNTIL_CHANGE, [target, watched, value]), time.sleep(0.6))[0]
                for value in values
            ]
            rows.append([name, f"{median(times):.0f} ms"])

        start = time.perf_counter()
        with running_lab() as (url, _):
            page.goto(url)
            page.wait_for_selector("#forward table")
            rows.append(
                ["From the command to the first view", f"{time.perf_counter() - start:.2f} s"]
            )
            measure(
                "A slider of the neuron", "input[type=range]", "#forward", [n / 5 for n in range(7)]
            )
            page.goto(url + "#playground")
            page.click("text='Play'")
            time.sleep(4)
            frames = page.evaluate("document.querySelector('[aria-label=\"rewind to frame\"]').max")
            rows.append(["The playground, training", f"{int(frames) / 4:.0f} frames a second"])
            page.goto(url + "#digits")
            page.wait_for_selector("text=right on the test set")
            page.locator("canvas.pad").click(position={"x": 40, "y": 40})  # puts the pen down
            measure(
                "A drawn stroke",
                "canvas.pad",
                "#verdict",
                [[60 + 20 * n, 50 + n * n * 3] for n in range(8)],
            )
            page.goto(url + "#transformer")
            page.wait_for_selector("#near table")
            for count in (20, 512):
                texts = [tokenizer.decode(ids[at : at + count - 1]) for at in range(100, 600, 100)]
                measure(f"A new text of {count} tokens in GPT-2", "textarea", "#steps", texts)
            measure(
                "The temperature, at 512 tokens",
                "input[type=range]",
                "[aria-label='The next token']",
                [0.5, 0.8, 1.5],
            )
    print_table("The lab (medians)", ["", ""], rows)


def visit(url, number, end, waits):
    """Repeat one view's task, and check that every answer is about this visitor's own work."""

    def ask(action, body=None):
        answers = []
        waits.setdefault(action, []).append(
            seconds(lambda: answers.append(ask_lab(url, action, body, f"visitor {number}")))
        )
        status, answer = answers[0]
        assert status == 200 and "error" not in answer, answer
        return answer

    for turn in range(10**6):
        if time.monotonic() > end:
            return
        if number % 4 == 0:
            text = f"Visitor {number} says {BOOK[50 * turn :][:60]}"
            assert (
                "".join(
                    ask("transformer/look", {"scene": {"model": "gpt2", "text": text}})["tokens"][
                        :2
                    ]
                )
                == "Visitor"
            )
            assert (
                ask(
                    "transformer/heat", {"scene": {"model": "gpt2", "text": text}, "temperature": 0}
                )["next"][0]["probability"]
                == 1
            )
        elif number % 4 == 1:
            if turn % 20 == 0:
                done = 0 * len(ask("digits/start", {"preset": "default", "seed": number}))
            assert done < (done := ask("digits/advance")["done"])
        elif number % 4 == 2:
            if turn == 0:
                ask(
                    "playground/start",
                    {
                        "data": "spirals",
                        "hidden": [1 + number // 5],
                        "activation": "tanh",
                        "optimizer": "adam",
                        "rate": 0.01,
                    },
                )
            frame = ask("playground/advance")
            assert (frame["step"], len(frame["weights"][0])) == (20 * turn + 20, 1 + number // 5)
        else:
            neuron = {
                "weights": [1, 0],
                "bias": 0,
                "inputs": [number, 0],
                "target": 1,
                "activation": "relu",
                "rate": 1,
            }
            assert ask("neuron", neuron)["z"] == number
        time.sleep(0.2)


def as_a_class():
    waits, memory = {}, []
    with (
        running_lab("--share", "--model", "gpt2") as (url, process),
        ThreadPoolExecutor(40) as pool,
    ):
        end = time.monotonic() + 120
        visitors = [pool.submit(visit, url, number, end, waits) for number in range(40)]
        for _ in range(6):
            time.sleep(20)
            memory.append(f"{psutil.Process(process.pid).memory_info().rss / 1e6:.0f}")
        for visitor in visitors:
            visitor.result()
    rows = [
        [name, len(x), f"{median(x):.2f}", f"{quantiles(x, n=20)[-1]:.2f}"]
        for name, x in sorted(waits.items())
    ]
    print_table(
        f"40 visitors, no errors. MB every 20 s: {', '.join(memory)}",
        ["Request", "Count", "Median, s", "95th percentile"],
        rows,
    )


if __name__ == "__main__":
    as_a_class() if "class" in sys.argv else in_a_browser()
