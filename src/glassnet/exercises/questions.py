"""Questions in words. Each comes with the command that shows the answer on a real model."""

import random

from glassnet.exercises.problem import Pick, Problem

BANK = "Was the bank flooded?"

# A sentence, its two nouns, and for each noun the word that makes "it" mean that one.
PUZZLES = [
    (
        "The trophy did not fit in the suitcase because it was too {}.",
        ("trophy", "suitcase"),
        ("big", "small"),
    ),
    (
        "The piano would not go through the door because it was too {}.",
        ("piano", "door"),
        ("large", "narrow"),
    ),
    ("The hammer broke the vase because it was so {}.", ("hammer", "vase"), ("heavy", "fragile")),
    ("The cat caught the mouse because it was {}.", ("cat", "mouse"), ("hungry", "slow")),
    (
        "The lorry could not cross the bridge because it was too {}.",
        ("lorry", "bridge"),
        ("heavy", "weak"),
    ),
    ("The tea cracked the glass because it was too {}.", ("tea", "glass"), ("hot", "thin")),
    (
        "The knife could not cut the rope because it was too {}.",
        ("knife", "rope"),
        ("blunt", "tough"),
    ),
    (
        "The ladder did not reach the roof because it was too {}.",
        ("ladder", "roof"),
        ("short", "high"),
    ),
]

# A true claim, a false one about the same thing, the reason, and the command.
CLAIMS = [
    (
        "A language model works on vectors of numbers, never on the text itself.",
        "A language model compares the letters of words as it reads.",
        "Text becomes token ids, and each id picks a vector.",
        ["lm", "explain", BANK],
    ),
    (
        "Before attention, a token's embedding is the same in every sentence.",
        "The embedding table has separate rows for a river bank and a money bank.",
        "The look-up is fixed. Context only comes in through attention.",
        ["lm", "context", "bank", BANK, "Was the bank robbed?"],
    ),
    (
        "Every token that a word can see contributes to its attention output.",
        "Attention keeps only the best-matching word and drops the rest.",
        "Softmax gives each visible token a weight above zero.",
        ["lm", "attention", BANK, "--word", "bank", "--block", "0", "--head", "5"],
    ),
    (
        "The prediction changes as the text passes through block after block.",
        "A transformer applies attention and feed-forward once, and then predicts.",
        "GPT-2 stacks 12 blocks and GPT-3 has 96, each with its own weights.",
        ["lm", "explain", "The trophy was too"],
    ),
    (
        "A higher temperature makes the output more random.",
        "A higher temperature changes which token is the most likely.",
        "Dividing all scores by T keeps their order, and a large T brings them closer.",
        ["lm", "generate", "The trophy was too", "--temperature", "0,0.7,1.5", "--samples", "3"],
    ),
    (
        "In GPT-2, a word cannot attend to the words after it.",
        "In GPT-2, “bank” can use a later “flooded” to settle its meaning.",
        "A mask hides later tokens. BERT has no such mask.",
        ["lm", "attention", BANK, "--word", "bank", "--model", "gpt2"],
    ),
    (
        "A model can prefer a false answer if it is the more usual one in text.",
        "The answer that a model finds most likely is the true one.",
        "It learnt what tends to be written, not what is so.",
        ["lm", "choose", "The capital of Australia is _", "Sydney", "Canberra"],
    ),
]


def pronoun_problem(rng: random.Random) -> Problem:
    sentence, nouns, words = rng.choice(PUZZLES)
    parts = [
        Pick(
            name=sentence.format(words[i]),
            options=list(nouns),
            value=nouns[i],
            reason=f"Only “{words[i]}” decides it, and that comes after “it”. A small model may well get it wrong.",
            command=["lm", "choose", sentence.format(words[i]).replace(" it ", " the _ "), *nouns],
        )
        for i in rng.sample(range(2), 2)
    ]
    return Problem(
        "pronoun",
        "What does “it” mean?",
        ["Say which noun “it” stands for in each sentence."],
        parts,
    )


def claims_problem(rng: random.Random) -> Problem:
    parts = []
    for true, false, reason, command in rng.sample(CLAIMS, 5):
        claim, value = rng.choice([(true, "true"), (false, "false")])
        parts.append(Pick(claim, ["true", "false"], value, reason, command))
    return Problem("claims", "True or false?", ["Judge each claim."], parts)
