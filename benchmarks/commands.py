"""Every command, and the library's own calls, on a usual input and on one ten times as large.

The inputs are made up here. Each command runs once to compile, and then the best of two counts.

    python benchmarks/commands.py                 all of them
    python benchmarks/commands.py predict gn.     those whose names hold one of these words
"""

import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from PIL import Image, ImageDraw
from timing import print_table, seconds

import glassnet as gn
from glassnet.data.text import SAMPLE_TEXT, read_text

BOOK = " ".join(read_text(SAMPLE_TEXT)[200_000:].split())


def sentence(words):
    return shlex.quote(" ".join(BOOK.split()[1 : 1 + words]))


def numbers(count):
    return ",".join(f"{(n % 7 - 3) / 10}" for n in range(count))


def write_inputs(scale):
    rng, count = np.random.default_rng(scale), 100_000 * scale
    table = pd.DataFrame(rng.normal(size=(count, 8)).round(3), columns=list("abcdefgh"))
    table["town"] = rng.choice(["Ulm", "Bath", "Lyon", "Graz"], count)
    table["label"] = np.where(table.a * table.b + (table.town == "Ulm") > 0.2, "yes", "no")
    table.to_csv("table.csv", index=False)
    table[: count // 100].to_csv("small.csv", index=False)
    for number in range(20 * scale):  # phone photos of a 1 or a 7
        digit = "17"[number % 2]
        photo = Image.new("RGB", (3000, 4000), tuple(rng.integers(180, 250, 3).tolist()))
        stroke = [(900, 1000), (2000, 1000), (1400, 3000)][digit == "1" :]
        ImageDraw.Draw(photo).line(stroke, "navy", int(rng.integers(30, 90)))
        Path("photos", digit).mkdir(parents=True, exist_ok=True)
        photo.save(f"photos/{digit}/{number}.jpg")
    Path("text.txt").write_text(read_text(SAMPLE_TEXT) * scale, encoding="utf-8")


def commands(n):
    """Name: (what the usual input is, the command at n times that)."""
    out, text = "--overwrite --out", sentence(40 * n)
    return {
        "--help": ("", "--help"),
        "train": ("13,002 parameters", f"train --hidden {1 + 15 * n},16 {out} digits.st"),
        "evaluate": ("that network", "evaluate digits.st"),
        "explain": ("that network", "explain digits.st 0"),
        "explain --report": ("that network", "explain digits.st 0 --report page.html"),
        "export": ("that network", f"export digits.st {out} exported"),
        "train TABLE": ("100,000 rows", f"train table.csv {out} table.st"),
        "evaluate TABLE": ("100,000 rows", "evaluate table.st table.csv"),
        "predict TABLE": ("100,000 rows", f"predict table.st table.csv {out} answers.csv"),
        "predict TABLE --json": ("100,000 rows", "predict table.st table.csv --json"),
        "predict PHOTOS": ("20 of 12 megapixels", "predict digits.st photos"),
        "train PHOTOS": ("20 of 12 megapixels", f"train photos {out} photos.st"),
        "compare TABLE": ("1,000 rows", "compare small.csv"),
        "lm explain": ("40 words", f"lm explain {text}"),
        "lm attention": ("35 words", f"lm attention {sentence(35 * n)}"),
        "lm context": ("2 texts", f"lm context the {' '.join([sentence(40)] * 2 * n)}"),
        "lm neighbours": ("10 of them", f"lm neighbours whale --count {10 * n}"),
        "lm choose": ("2 candidates", "lm choose 'He saw _ ships.' " + " ".join(map(str, range(2 * n)))),
        "lm perplexity": ("1,000 tokens", f"lm perplexity text.txt --max-tokens {1000 * n}"),
        "lm generate": ("50 tokens", f"lm generate Call --temperature 0 --max-tokens {50 * n}"),
        "lm chat": ("40 words", f"lm chat {text} --temperature 0 --max-tokens 20"),
        "lm size": ("96 blocks", f"lm size gpt3 --blocks {96 * n}"),
        "lm train": ("1 MB of text", f"lm train text.txt {out} gpt"),
        "exercise solve": ("2 inputs", f"exercise solve neuron --weights={numbers(2 * n)} --inputs={numbers(2 * n)}"),
        "exercise sheet": ("200 variants", f"exercise sheet --variants {200 * n} {out} sheets"),
    }  # fmt: skip


def calls(n):
    net, lm = gn.Network([784, 16, 16, 10]), gn.load("gpt2")
    x, y = gn.load_data("mnist").train[: 1000 * n]
    large = gn.Network([784, 160 * n, 10])
    ids = lm.tokenizer.encode(BOOK[:9000])[: 100 * n]
    return {
        "net(x)": ("1,000 examples", lambda: net(x)),
        "gn.trace(net)": ("1,000 examples", lambda: gn.trace(net, x, target=y).gradients()),
        "gn.diagnose": ("1,000 examples", lambda: gn.diagnose(net, (x, y))),
        "gn.save, gn.load": ("127,210 parameters", lambda: (gn.save(large, "n.st"), gn.load("n.st"))),
        "gn.trace(lm)": ("100 tokens", lambda: gn.trace(lm, ids, record="*.pattern")),
        "gn.trace(lm), gradient": ("100 tokens", lambda: gn.trace(lm, ids, target=0, record="start").gradients()),
    }  # fmt: skip


def run(line):
    """Seconds, and the most megabytes that were seen in use."""
    words, peak = [sys.executable, "-m", "glassnet", *shlex.split(line)], 0
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = psutil.Popen(words, stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        errors.seek(0)
        assert process.returncode == 0, errors.read().decode()
    return time.perf_counter() - start, peak / 1e6


def main(wanted):
    rows = {}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(scale)
            for name, (usual, job) in (commands(scale) | calls(scale)).items():
                is_wanted = not wanted or any(word in name for word in wanted)
                if is_wanted and callable(job):
                    shown = f"{min(seconds(job) for _ in range(4)):.2g}"
                elif is_wanted:
                    elapsed, megabytes = min([run(job) for _ in range(3)][1:])
                    shown = f"{elapsed:.2f} ({megabytes:,.0f})"
                else:
                    if name in ("train", "train TABLE"):  # later commands need their models
                        run(job)
                    continue
                rows.setdefault(name, [f"`{name}`", usual]).append(shown)
                print(scale, name, shown, file=sys.stderr)
    print_table("Seconds (and MB)", ["", "Usual input", "Usual", "Tenfold"], rows.values())


if __name__ == "__main__":
    main(sys.argv[1:])
