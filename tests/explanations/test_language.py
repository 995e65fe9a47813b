import numpy as np
import pytest
from helpers import TEXT, tiny_model

import glassnet as gn

SENTENCE = "Was the bank flooded?"


@pytest.fixture
def engine():
    return "numba"


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_the_prediction_after_the_last_block_is_the_models_own(family):
    model = tiny_model(family)
    stages = gn.lm.explain(model, SENTENCE)
    chances = gn.softmax(model(SENTENCE)[stages.position]).array
    assert stages.next[0].id == stages.blocks[-1].top[0].id == chances.argmax()
    assert [stages.next[0].probability, stages.blocks[-1].top[0].probability] == pytest.approx(
        [chances.max()] * 2, rel=1e-4
    )


def test_the_three_steps_add_up_when_heads_share_keys():
    steps = gn.lm.attention(tiny_model("qwen3"), SENTENCE, "bank", block=1, head=3)
    np.testing.assert_allclose(steps.dot_products / np.sqrt(6), steps.scores, atol=1e-5)
    exponentials = np.exp(steps.scores[: steps.visible])
    np.testing.assert_allclose(
        steps.weights[: steps.visible], exponentials / exponentials.sum(), atol=1e-6
    )
    np.testing.assert_allclose(steps.weights @ steps.values, steps.output, atol=1e-5)
    assert not steps.weights[steps.visible :].any()
    assert "bert" in steps.notes[0]


def test_repeated_words_and_words_of_several_tokens():
    model = tiny_model("bert")
    first, second = (
        gn.lm.attention(model, "the bank, the Bank", "bank", occurrence=n) for n in (None, 2)
    )
    assert "occurs 2 times" in first.notes[0]
    assert "tokens" in second.notes[0]
    assert (first.tokens[first.position], second.position) == (" bank", len(second.tokens) - 1)
    with pytest.raises(gn.GlassnetError, match="Did you mean 'bank'"):
        gn.lm.attention(model, SENTENCE, "banc")


def test_a_change_after_the_word_moves_nothing_unless_the_model_sees_both_ways():
    masked, free = (
        gn.lm.attention(tiny_model(f), "the bank was", "bank", versus="the bank rose and")
        for f in ("llama", "bert")
    )
    assert (masked.moves, "cannot differ" in masked.notes[0]) == ([], True)
    assert free.moves[0].moved == pytest.approx(free.moved.max())
    assert free.moves[0].moved > 0.01


def test_a_word_is_the_same_at_look_up_and_then_drifts():
    result = gn.lm.context(tiny_model(), "bank", [SENTENCE, "The river bank"])
    assert result.similarities[0, 0, 1] == pytest.approx(1)
    assert result.similarities[-1, 0, 1] < 0.99


def test_an_analogy_finds_a_planted_answer():
    model = tiny_model()
    a, b, c = (
        model.embedding.weight[model.tokenizer.encode(word)].mean(0)
        for word in (" bank", " the", " river")
    )
    model.embedding.weight[7] = 3 * (a - b + c)
    best = gn.lm.analogy(model, "bank", "the", "river").neighbours[0]
    assert (best.id, best.similarity) == (7, pytest.approx(1))


def test_choosing_and_perplexity_follow_from_the_logits():
    model = tiny_model()

    def log_chances(text):
        ids = model.ids(text)
        return gn.log_softmax(model(ids)).array[np.arange(len(ids) - 1), ids[1:]]

    rest = np.exp([log_chances(f"Was the {word} flooded")[-1] for word in ("bank", "sea")])
    found = gn.lm.choose(model, "Was the _ flooded", ["bank", "sea"]).probabilities
    assert list(found.values()) == pytest.approx(rest / rest.sum(), rel=1e-4)
    ids = model.tokenizer.encode(TEXT)[:70]
    loss = -np.concatenate([log_chances(ids[:48]), log_chances(ids[48:])]).mean()
    assert gn.lm.perplexity(model, text=TEXT, max_tokens=70).perplexity == pytest.approx(
        np.exp(loss), rel=1e-4
    )


def test_published_parameter_counts():
    counts = {
        "digits": 13_002,
        "gpt2": 124_439_808,
        "gpt2-xl": 1_557_611_200,
        "gpt3": 174_604_259_328,
    }
    assert {name: gn.lm.size(name).parameters for name in counts} == counts
    assert gn.lm.size("gpt2", blocks=24, width=1024).parameters == 354_823_168


def test_every_result_shows_itself_and_keeps_markup_as_text(capsys):
    model, text = tiny_model(context=99), "the <b>bank</b> $x$ [red] \x1b[2J"
    results = [
        gn.lm.explain(model, text),
        gn.lm.attention(model, text, "bank"),
        gn.lm.attention(model, text, "bank", block=0, head=0),
        gn.lm.attention(model, text, "bank", versus="The " + text, between=("the", "b")),
        gn.lm.context(model, "bank", [text, SENTENCE]),
        gn.lm.choose(model, "the _ bank", ["<b>", "[red]"]),
        gn.lm.neighbours(model, "<b>"),
        gn.lm.samples(model, text, max_tokens=3),
        gn.generate(model, text, max_tokens=3, rivals=2),
        gn.lm.size(model),
    ]
    for result in results:
        assert "<b>" not in result._repr_html_()
        gn.show(result)
    printed = capsys.readouterr().out
    assert "[red]" in printed
    assert "\x1b" not in printed


def questions(model, engine):
    other = "Was the river flooded?"
    return [
        gn.lm.explain(model, SENTENCE, engine=engine).scores,
        gn.lm.attention(model, SENTENCE, "bank", engine=engine).by_head,
        gn.lm.attention(model, SENTENCE, "bank", block=1, head=2, engine=engine).output,
        gn.lm.attention(model, SENTENCE, "flooded", versus=other, engine=engine).moved,
        gn.lm.context(model, "flooded", [SENTENCE, other], engine).similarities,
    ]


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_every_question_gets_the_same_answer_when_compiled(family, engine):
    model = tiny_model(family)
    for found, expected in zip(questions(model, engine), questions(model, "numpy"), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_last_word_includes_its_vowel_signs():
    model, text = tiny_model(), "हिन्दी भाषा"
    assert gn.lm.attention(model, text).position == len(model.ids(text)) - 1
    with pytest.raises(gn.GlassnetError, match="only spaces"):
        gn.lm.attention(model, " ")
