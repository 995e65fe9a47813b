"""The share of Mikolov's analogy questions that a model's embeddings get right.

Only questions whose four words are single tokens (with a leading space) count.

    python benchmarks/analogies.py QUESTIONS_FILE [MODEL]
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np

import glassnet as gn
from glassnet.explanations.embeddings import similarities, word_ids

model = gn.load(sys.argv[2] if len(sys.argv) > 2 else "gpt2")
ids_of = cache(lambda word: word_ids(model, word))
lines = [line.split() for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()]
pieces = [[ids_of(word) for word in words] for words in lines if len(words) == 4]
questions = np.array([np.ravel(ids) for ids in pieces if max(map(len, ids)) == 1])
right = 0
for batch in np.array_split(questions, 10):
    a, b, c = (model.embedding.weight[batch[:, i]].astype(np.float32) for i in range(3))
    closeness = similarities(model, b - a + c)
    np.put_along_axis(closeness, batch[:, :3], -1, axis=1)  # the words put in are left out
    right += (closeness.argmax(1) == batch[:, 3]).sum()
print(f"{right / len(questions):.1%} of {len(questions):,} questions")
