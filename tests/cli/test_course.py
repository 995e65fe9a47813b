import json
import re
from xml.etree import ElementTree

import pytest
from helpers import assert_refused, command, command_json

import glassnet as gn

AWKWARD = "<b>&$x\\input[1]{2}%#_~^"


def test_exercises_a_and_c():
    a = command_json(
        *"exercise solve neuron --weights 0.5,-0.4 --bias 0.1 --inputs 1,0 --target 1".split()
    )
    found = [a["z"], a["a"], a["cost"], *a["gradients"]["weights"], a["gradients"]["bias"]]
    assert found == pytest.approx([0.6, 0.645656, 0.125559, -0.162137, 0, -0.162137], abs=1e-6)
    assert ([move["direction"] for move in a["moves"]], a["new_cost"] < a["cost"]) == (
        ["raise", "leave", "raise"],
        True,
    )
    assert command_json("exercise", "solve", "neuron", "--weights", "0,5; −0,4") == a
    for heat, expected in [(0.5, [0.84, 0.11, 0.04]), (2, [0.48, 0.29, 0.23])]:
        c = command_json(
            *"exercise solve temperature big=2 large=1 heavy=0.5 --temperature".split(), heat
        )
        assert [round(p, 2) for p in c["probabilities"].values()] == expected


@pytest.mark.parametrize(
    ("kind", "numbers"),
    [
        *(
            ("neuron", {"activation": name, "inputs": [-2, 1]})
            for name in ("sigmoid", "tanh", "relu", "step", "identity")
        ),
        ("network", {"w2": [[1, 2], [-3, 0.5]], "b2": [0, 1], "target": [1, -1], "output": "tanh"}),
        ("attention", {"scaled": True}),
        ("temperature", {"scores": {"a": 900, "b": 902}}),
    ],
)
def test_the_numbers_shown_in_each_line_really_give_its_result(kind, numbers):
    from math import exp, tanh

    for line in gn.exercise.solve(kind, **numbers).lines:
        text = line.numbers.translate(
            str.maketrans({"·": "*", "−": "-", "²": "**2", "[": "(", "]": ")"})
        ).replace("√2", "2**0.5")
        assert not text or eval(text, {"exp": exp, "tanh": tanh}) == pytest.approx(
            line.value, abs=2e-5
        ), line


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("neuron --weights 1,2,3", "3 weights but 2 inputs"),
        ("neuron --bias one", "--bias: 'one' is not a number"),
        ("network --w1 1,2;3", "equal length"),
        ("temperature --temperature -1", "0 or more"),
        ("temperature --temperature 0,5", "Write --temperature 0.5"),
        ("temperature big=2 big=1", "each word once"),
    ],
)
def test_mistakes_get_a_clear_message(words, message):
    assert_refused(command("exercise", "solve", *words.split()), message)


def test_a_quiz_asks_again_and_saves(tmp_path):
    done = command(
        "exercise",
        "quiz",
        "neuron",
        "--course",
        "--out",
        "me.json",
        stdin="what\n0,5\n0.62\n",
        cwd=tmp_path,
    )
    assert ("not a number" in done.stdout, "bias is missing" in done.stdout) == (True, True)
    assert json.loads((tmp_path / "me.json").read_text(encoding="utf-8"))["points"] == 1


def test_sheets_hide_the_seed_and_moodle_gets_the_key(tmp_path):
    (tmp_path / "names.txt").write_text(f"{AWKWARD}\nZoë\n", encoding="utf-8")
    made = command_json(
        "exercise", "sheet", "--names", "names.txt", "--title", AWKWARD, cwd=tmp_path
    )
    sheet, key, moodle = ((tmp_path / name).read_text(encoding="utf-8") for name in made["files"])
    assert [str(made["seed"]) in text for text in (sheet, key, moodle)] == [False, True, False]
    assert ("<b>" in sheet, "Zoë" in sheet) == (False, True)
    questions = ElementTree.fromstring(moodle).findall("question[@type='cloze']")
    gaps = re.findall(
        r"\{(\d):NUMERICAL:=(-?[\d.]+):([\d.]+)#", questions[1].findtext("questiontext/text")
    )
    parts = gn.exercise.problem("neuron", made["seed"], 2).parts
    assert [(int(p), float(v), float(t)) for p, v, t in gaps] == [
        (x.points, round(x.value, 6), x.tolerance) for x in parts
    ]
    assert (len(questions), "∂C/∂a" in questions[1].findtext("generalfeedback/text")) == (12, True)


def test_words_stay_text_in_markdown(tmp_path):
    from markdown_it import MarkdownIt

    gn.report(gn.exercise.solve("temperature", scores={AWKWARD: 1, "a|b": 2}), tmp_path / "t.md")
    page = MarkdownIt().enable("table").render((tmp_path / "t.md").read_text(encoding="utf-8"))
    assert "<td>&lt;b&gt;&amp;$x\\input[1]{2}%#_~^</td>" in page
    assert "<td>a|b</td>" in page


def test_lessons_are_copied_and_never_overwritten(tmp_path):
    first = command_json("lessons", "here", cwd=tmp_path)
    (tmp_path / first["copied"][0]).write_text("my work")
    assert command_json("lessons", "here", cwd=tmp_path) == {"copied": [], "kept": first["copied"]}
    assert (len(first["copied"]), (tmp_path / first["copied"][0]).read_text()) == (8, "my work")
