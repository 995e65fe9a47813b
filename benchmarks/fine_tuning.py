"""GPT-2's gradients beside transformers: a fine-tuning step, and one trace of a long text.

python benchmarks/fine_tuning.py
"""

import torch
import transformers
from timing import best_of, print_table

import glassnet as gn
from glassnet.api.language_training import TextTraining

STEPS, TOKENS = 4, 1000


def main():
    transformers.logging.disable_progress_bar()
    ours = TextTraining(None, None, None, None, "gpt2", False, None, {"steps": 1000}).run
    theirs = transformers.AutoModelForCausalLM.from_pretrained("openai-community/gpt2").eval()
    optimizer = torch.optim.AdamW(theirs.parameters(), 1e-4, fused=True)
    ids = torch.from_numpy(ours.feed.ids).long()
    lm, batch, context = gn.load("gpt2"), ours.recipe.batch, ours.feed.context

    def steps():
        theirs.requires_grad_(True)
        for _ in range(STEPS):
            windows = ids[torch.randint(ours.feed.split, (batch, 1)) + torch.arange(context)]
            optimizer.zero_grad()
            theirs(windows, labels=windows).loss.backward()
            torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
            optimizer.step()

    def gradient():
        theirs.requires_grad_(False)
        vectors = theirs.transformer.wte(ids[None, :TOKENS]).requires_grad_()
        theirs(inputs_embeds=vectors).logits[0, -1].log_softmax(-1)[0].backward()

    def trace():
        gn.trace(lm, ours.feed.ids[:TOKENS], target=0, record="embeddings").gradients()

    jobs = {
        f"A step of {batch} × {context} tokens": (STEPS, lambda: ours.run(STEPS), steps),
        f"The gradient at {TOKENS:,} embeddings": (1, trace, gradient),
    }
    rows = []
    for name, (count, *pair) in jobs.items():
        mine, peer = best_of(dict(enumerate(pair)), 4, patience=20).values()
        rows.append([name, f"{mine / count:.2f}", f"{peer / count:.2f}", f"{peer / mine:.2f}×"])
    print_table("Seconds", ["", "glassnet", "transformers", "Ratio"], rows)


if __name__ == "__main__":
    main()
