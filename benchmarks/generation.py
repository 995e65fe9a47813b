"""Tokens a second in glassnet, transformers and llama.cpp, and as a share of the machine's limits.

Each reads a 256-token prompt, and decodes greedily at the start of a text and 900 tokens in.
transformers runs in the type that the weights are stored in; llama.cpp gets the same weight size.

    python benchmarks/generation.py                     gpt2 and smollm2
    python benchmarks/generation.py smollm2-1.7b smollm2-1.7b:int8
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import llama_cpp
import numpy as np
import torch
import transformers
from gguf_copy import write_gguf
from timing import best_of, limit_probes, print_table, seconds

import glassnet as gn
from glassnet.data.text import SAMPLE_TEXT, read_text
from glassnet.engines.compiled.machine import THREADS
from glassnet.language.reading import Reader

PROMPT, STARTS = 256, (8, 900)


def with_glassnet(model, **watching):
    reader = Reader(model, **watching)

    def read(ids, position):
        del reader.ids[position:]
        return reader.read(ids)

    return read


def with_transformers(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="auto").eval()
    state = {}

    @torch.inference_mode()
    def read(ids, position):
        cache = state.get("cache") if position else None
        if cache and cache.get_seq_length() > position:
            cache.crop(position - cache.get_seq_length())
        output = model(torch.tensor([ids]), cache=cache, logits_to_keep=1)
        state["cache"] = output.cache
        return output.logits[0, -1]

    return read


def with_llama_cpp(path):
    model = llama_cpp.Llama(
        str(path),
        n_ctx=1024,
        n_threads=THREADS,
        n_threads_batch=THREADS,
        use_mmap=False,
        verbose=False,
    )

    def read(ids, position):
        model.n_tokens = position
        model.eval(ids)
        return np.ctypeslib.as_array(
            llama_cpp.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),)
        )

    return read


def decoding(read, ids, start, count):
    read(ids[:start], 0)

    def run():
        token = ids[start]
        for position in range(start, start + count):
            token = int(read([token], position).argmax())

    return lambda: seconds(run) / count


def compare(case, rounds, folder):
    name, _, precision = case.partition(":")
    model = gn.load(name, precision=precision or None)
    kind = {1: "Q8_0", 2: "BF16", 4: "F32"}[model.blocks[0].attention.query.weight.itemsize]
    write_gguf(gn.load(name), folder / "model.gguf", kind)
    watching = {"record": "blocks.*.attention.pattern", "edit": gn.lm.switch_off(3, 0)}
    readers = {
        "glassnet": with_glassnet(model),
        "watched": with_glassnet(model, **watching),
        "llama.cpp": with_llama_cpp(folder / "model.gguf"),
    }
    if not precision:
        readers["transformers"] = with_transformers(model.about["name"])
    ids = model.tokenizer.encode(read_text(SAMPLE_TEXT)[:8000])
    shape, size, probes = model.architecture, gn.lm.size(model, context=PROMPT), limit_probes()
    weight_bytes = sum(x.nbytes for n, x in model.parameters().items() if "position" not in n)

    jobs = {who: lambda read=read: read(ids[:PROMPT], 0) for who, read in readers.items()}
    times = best_of(jobs | {"limit": probes["arithmetic"]}, rounds, patience=15)
    work = (
        size.forward_flops - 2 * shape.vocabulary * shape.width
    )  # only the last token is unembedded
    times["limit"] *= PROMPT * work / 1e12
    rows = [row(case, "256-token prompt", {who: PROMPT / t for who, t in times.items()})]
    for start in STARTS:
        jobs = {
            who: decoding(read, ids, start, 8 if weight_bytes > 1e9 else 24)
            for who, read in readers.items()
        }
        times = best_of(jobs | {"limit": probes["memory"]}, rounds)
        times["limit"] *= (weight_bytes + size.cache_bytes * start / PROMPT) / 1e9
        rows.append(row(case, f"decoding at {start}", {who: 1 / t for who, t in times.items()}))
    return rows


def row(case, task, speeds):
    ours = speeds["glassnet"]
    peers = [
        f"{speeds[who]:.4g} ({ours / speeds[who]:.2f}×)" if who in speeds else ""
        for who in ("transformers", "llama.cpp")
    ]
    return [
        case,
        task,
        f"{ours:.4g}",
        *peers,
        f"{ours / speeds['limit']:.0%}",
        f"{speeds['watched']:.4g}",
    ]


def cold_start(rounds):
    """From a new process to GPT-2's next token, with the model downloaded and kernels cached."""
    theirs = (
        "import transformers as t; n = 'openai-community/gpt2'; o = {'local_files_only': True};"
        "ids = t.AutoTokenizer.from_pretrained(n, **o)('The trophy was too', return_tensors='pt');"
        "t.AutoModelForCausalLM.from_pretrained(n, **o)(**ids).logits[0, -1].argmax()"
    )
    commands = {
        "lm generate": [
            "-m",
            "glassnet",
            "lm",
            "generate",
            "The trophy was too",
            "--max-tokens",
            "1",
        ],
        "lm explain": ["-m", "glassnet", "lm", "explain", "The trophy was too"],
        "transformers": ["-c", theirs],
    }
    jobs = {
        name: lambda words=words: subprocess.run(
            [sys.executable, *words], check=True, capture_output=True
        )
        for name, words in commands.items()
    }
    times = best_of(jobs, rounds, patience=15)
    print_table(
        "Seconds from a cold process to GPT-2's next token",
        times,
        [[f"{t:.2f}" for t in times.values()]],
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=["cold", "gpt2", "smollm2"])
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    if "cold" in options.cases:
        cold_start(options.rounds)
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row
            for case in options.cases
            if case != "cold"
            for row in compare(case, options.rounds, Path(folder))
        ]
    columns = [
        "Model",
        "Task",
        "glassnet",
        "transformers",
        "llama.cpp",
        "Share of limit",
        "Recording and editing",
    ]
    print_table("Tokens a second (glassnet's lead in brackets)", columns, rows)


if __name__ == "__main__":
    main()
