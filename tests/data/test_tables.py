import csv
import io

import numpy as np
import pandas as pd
import pytest
from helpers import assert_refused, command, command_json

import glassnet as gn
from glassnet.explanations.prediction import Answers, Predictions
from glassnet.render.spreadsheet import write_csv

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": range(1, 241),
        "length": rng.normal(5, 2, 240).round(2),
        "price": rng.uniform(900, 9000, 240).round(1),
        "Farbe": rng.choice(["grün", "weiß, matt", "rot"], 240),
        "remark": [f"seen by {word}x" for word in rng.integers(10**6, size=240)],
    }
)
FRAME["kind"] = np.where(FRAME["length"] + 3 * (FRAME["Farbe"] == "rot") > 6, "long", "short")
FRAME.loc[[3, 50], "length"] = FRAME.loc[7, "Farbe"] = FRAME.loc[9, "kind"] = None
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")


def text(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def load(tmp_path, data, **options):
    (tmp_path / "table.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return gn.load_data(tmp_path / "table.csv", **options)


def assert_same_data(found, expected):
    assert found.classes == expected.classes
    for part in ("train", "test"):
        np.testing.assert_allclose(
            getattr(found, part).inputs, getattr(expected, part).inputs, atol=1e-6
        )
        np.testing.assert_array_equal(getattr(found, part).targets, getattr(expected, part).targets)


SAVED_AS = {
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "tabs": text(sep="\t"),
    "spaces": text(sep=" ", na_rep="?"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": text(sep="\t").encode("utf-16"),
    "title rows": "Survey, spring 2024\n,,,,,\nExported\n\n" + CLEAN,
    "sep line": "sep=;\n" + text(sep=";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "NA": text(na_rep="NA"),
    "n/a": text(na_rep="n/a"),
    "everything quoted": text(quoting=csv.QUOTE_ALL),
    "no header": text(header=False),
    "row numbers": text(index=True),
    "thousands and currency": text(FRAME.assign(price=FRAME["price"].map("${:,.2f}".format))),
    "German thousands": text(
        FRAME.assign(
            price=[f"{x:_.2f}".replace(".", ",").replace("_", ".") for x in FRAME["price"]]
        ),
        sep=";",
        decimal=",",
    ),
    "total and remark": CLEAN + "Total,1200,99999,,,\nSource: us\n",
    "header again": CLEAN.replace("\n100,", "\n" + CLEAN.partition("\n")[0] + "\n100,"),
    "case and spaces": CLEAN.replace(",rot,", ", ROT ,", 9),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, form):
    assert_same_data(load(tmp_path, SAVED_AS[form]), load(tmp_path, CLEAN))


@pytest.mark.parametrize("odd", ["SMALL", "ｓｍａｌｌ", " small."])
def test_a_class_is_named_by_its_commonest_spelling(odd):
    table = {"size": range(40), "kind": [odd] + ["small"] * 19 + ["tall"] * 20}
    assert gn.load_data(table, target="kind").classes == ["small", "tall"]


def test_spreadsheets_and_data_frames(tmp_path):
    FRAME.to_excel(tmp_path / "book.xlsx", index=False, startrow=2, startcol=1)
    for source in (tmp_path / "book.xlsx", FRAME, (FRAME.drop(columns="kind"), FRAME["kind"])):
        assert_same_data(gn.load_data(source), load(tmp_path, CLEAN))


def test_it_says_what_it_understood_and_scales_by_the_training_rows_alone():
    data = gn.load_data(FRAME)
    said = " ".join(data.about["notes"])
    for phrase in (
        "classify kind as long, short",
        "id (an id)",
        "remark (free text",
        "Farbe (3)",
        "length (2)",
        "Dropped 1 rows",
    ):
        assert phrase in said
    price = data.about["inputs"].index("price")
    assert (data.train.inputs[:, price].mean(), data.train.inputs[:, price].std()) == pytest.approx(
        (0, 1), abs=1e-5
    )
    assert abs(data.test.inputs[:, price].mean()) > 1e-3


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CLEAN, {"target": "lenght"}, "Did you mean 'length'.*id, length, price"),
        (CLEAN.replace("\n5,", "\n5,1,"), {}, "row 5 has more cells"),
        (
            text(FRAME.assign(price=["12 kg", *FRAME["price"][1:]])),
            {},
            "'price' holds numbers.*row 1.*12 kg",
        ),
        (
            "a;b\n" + "".join(f"{i},234;{i % 2}\n" for i in range(1, 30)),
            {},
            "decimals or thousands",
        ),
        ("kind,2019,2020\n" + "a,1.5,2\nb,2.5,3\n" * 20, {}, "could be names or data"),
        ("1 2 3\n4 5 6\n7 8\n1 2 3\n4 5 6\n", {}, "row 3 lacks a cell"),
        ("a,b\n", {}, "no rows of data"),
        (CLEAN, {"target": "remark"}, "too many rows"),
        (b"\x89PNG\0\0", {}, "binary"),
    ],
)
def test_what_is_unclear_or_wrong_is_named(tmp_path, data, options, message):
    with pytest.raises(gn.GlassnetError, match=message):
        load(tmp_path, data, **options)


def test_a_saved_model_reads_a_raw_table_in_any_column_order(tmp_path):
    (tmp_path / "table.csv").write_text(CLEAN, encoding="utf-8")
    trained = command_json("train", "table.csv", "--out", "model", cwd=tmp_path)
    assert trained["test_accuracy"] > 0.9
    assert (
        command_json("evaluate", "model", "table.csv", cwd=tmp_path)["accuracy"]
        == trained["test_accuracy"]
    )
    new = "FARBE;note;price;length\nrot;=cmd();1000,5;4,5\ngrün;x;2000;4,5\nblau;y;3000;9\n"
    (tmp_path / "new.csv").write_text(new, encoding="cp1252")
    found = command_json("predict", "model", "new.csv", "--out", "out.csv", cwd=tmp_path)
    assert [x["label"] for x in found["predictions"]] == ["long", "short", "long"]
    assert "blau" in found["notes"][0]
    first = next(
        csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text(encoding="utf-8-sig")))
    )
    assert (first["note"], first["prediction"]) == ("'=cmd()", "long")
    assert_refused(
        command("predict", "model", "new.csv", "--out", "out.csv", cwd=tmp_path), "already exists"
    )
    assert "Farbe = rot" in command("explain", "model", "new.csv", cwd=tmp_path).stdout
    with pytest.raises(gn.GlassnetError, match="needs the columns price"):
        gn.predict(gn.load(tmp_path / "model"), {"length": 1, "Farbe": "rot"})


def test_written_answers_keep_numbers_and_disarm_formulas(tmp_path):
    cells = ["-1,5", "+2", "-1e-05", "-x", " =1+1", "@sum", "+a\nb", "Łódź", ""]
    answers = Answers("t", cells, np.full((9, 1), 0.25), is_single=False)
    write_csv(Predictions(["no", "=yes"], False, sources=[answers]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        titles, *rows = csv.reader(file)
    assert (titles, rows[0]) == (
        ["input", "prediction", "activation of =yes"],
        ["t row 1", "-1,5", "0.25"],
    )
    assert [row[1] for row in rows] == [*cells[:3], *("'" + x for x in cells[3:7]), *cells[7:]]


def test_regression_answers_in_the_targets_own_units():
    x = np.random.default_rng(0).uniform(0, 10, (400, 2))
    fitted = gn.fit((x, 5000 + 300 * x[:, 0]))
    assert fitted.evaluation.r2 > 0.99
    assert gn.predict(fitted.model, [5, 5]).labels == [pytest.approx(6500, rel=0.01)]
    assert next(iter(fitted.diagnosis.importance)) == "column 1"


@pytest.mark.parametrize("label_first", [True, False])
def test_rows_of_pixels_are_taken_as_pictures(tmp_path, label_first):
    digits = gn.load_data("mnist").train.take(slice(100))
    parts = [digits.targets[:, None], digits.stored][:: 1 if label_first else -1]
    data = load(tmp_path, text(pd.DataFrame(np.hstack(parts)), header=False))
    assert (data.about["image"], data.about["strokes"], len(data.classes)) == ([28, 28], True, 10)
    assert data.train.inputs.max() == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            "n\tx\tk\n" + "a\t1\tp\n" * 9 + '"b\t2\tq\n' + "c\t3\tq\n" * 9 + '"d\t4\tp\n',
            "quotation mark in data row 10",
        ),
        ("preis;k\n" + "950;a\n1.200;b\n" * 9, "decimals or thousands"),
        (
            "country,2019,2020\n" + "".join(f"c{i},{i},{i * i}\n" for i in range(20)),
            "names or data",
        ),
    ],
)
def test_what_would_be_misread_silently_is_refused(tmp_path, data, message):
    with pytest.raises(gn.GlassnetError, match=message):
        load(tmp_path, data)


def test_dates_short_codes_truth_values_and_rows_of_gaps(tmp_path):
    rows = "".join(
        f"{i % 28 + 1:02}.03.2021,{['AA', 'Aa', 'aa'][i % 3]},{i % 2 == 0},{i / 7},00{i}x\n"
        for i in range(30)
    )
    data = load(tmp_path, "date,gene,flag,size,code\nNA,NA,NA,1.5,NA\n" + rows, target="size")
    assert len(data.train) + len(data.test) == 31
    assert sorted(data.about["inputs"]) == [
        "flag = False",
        "flag = True",
        "gene = AA",
        "gene = Aa",
        "gene = aa",
    ]
    (tmp_path / "new.csv").write_text("id,gene,flag\n007,aa,True\nNA,NA,NA\n1E5,AA,\n")
    write_csv(gn.predict(gn.fit(data, epochs=1).model, tmp_path / "new.csv"), tmp_path / "out.csv")
    assert [line.split(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()] == [
        "id",
        "007",
        "NA",
        "1E5",
    ]


def test_raw_rows_never_bypass_the_scaling():
    inputs, targets = (
        FRAME[["length", "price"]].fillna(5),
        FRAME["length"].fillna(5).gt(5).rename("long"),
    )
    model, row = gn.fit((inputs, targets)).model, [2.0, 4000]
    assert gn.explain(model, row).label == gn.predict(model, row).labels[0] == "False"
    assert gn.evaluate(model, (inputs.iloc[:99, ::-1], targets[:99].to_numpy())).accuracy > 0.95
    for mistake in (
        lambda: model(row),
        lambda: gn.evaluate(model, gn.load_data((inputs[:99], targets[:99]))),
    ):
        with pytest.raises(gn.GlassnetError, match="scaled"):
            mistake()
