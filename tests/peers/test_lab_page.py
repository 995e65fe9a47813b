"""Each view's main task in a real browser, with the numbers on screen checked against the library."""

import re
import shutil
import time

import pytest
from helpers import running_lab
from playwright.sync_api import expect, sync_playwright

import glassnet as gn

MARKUP = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def lab():
    with running_lab() as (url, _), sync_playwright() as playwright:
        yield (
            url,
            playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
            ),
        )


@pytest.fixture
def visit(lab):
    url, browser = lab
    page, problems = browser.new_page(viewport={"width": 1366, "height": 900}), []
    page.on(
        "console",
        lambda message: "ERR_CONNECTION_RESET" in message.text or problems.append(message.text),
    )
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on(
        "request",
        lambda request: (
            request.url.startswith((url, "data:", "blob:")) or problems.append(request.url)
        ),
    )
    yield lambda view: (page.goto(f"{url}#{view}"), page)[1]
    assert page.locator("main img").count() == 0
    page.close()
    assert problems == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def saved(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path()


def test_the_neuron_learns_and_its_link_and_figures_can_be_kept(visit):
    page = visit("neuron?w1=-1.5&activation=tanh")
    worked = gn.exercise.solve("neuron", weights=[-1.5, -0.4], activation="tanh")
    expect(page.locator("#backward")).to_contain_text(worked.backward[2].right_side)
    press(page, "Learn one step")
    expect(page.locator("#forward")).to_contain_text(f"= {worked.new_cost:.4f}"[:-1])
    page.get_by_label("bias b").press("Home")
    page.wait_for_url("**b=-3**")
    assert saved(page, "Save “The neuron” as PNG").read_bytes().startswith(b"\x89PNG")
    assert "−3.00" in saved(page, "Save “The neuron” as SVG").read_text(encoding="utf-8")


def test_the_playground_trains_rewinds_and_takes_a_table(visit, tmp_path):
    page = visit("playground?rate=0.3")
    weight = gn.Network([2, 4, 3, 1], "tanh").layers[0].weight[0, 0]
    expect(page.locator("label:has-text('its value') .value")).to_have_text(f"{weight:.2f}")
    press(page, "Play")
    expect(page.locator("#summary")).to_contain_text("100.0%")
    page.get_by_label("rewind to frame").press("Home")
    expect(page.locator("#summary")).to_contain_text("Step 0:")
    page.get_by_role("button", name="Layer 1, neuron 2, input 3").press("Enter")
    expect(page.locator("#rule")).to_contain_text("layer 1, neuron 2, input 3")
    for phase, words in [
        ("Forward", "goes in"),
        ("Cost", "cost of"),
        ("Backward", "∂C/∂z"),
        ("Update", "went from"),
    ]:
        press(page, phase)
        expect(page.locator("#story")).to_contain_text(words)
    rows = "".join(f"{i % 7 + 0.5};{i * 1.5};{['<b>a', 'b', 'c'][i // 20]}\n" for i in range(60))
    page.locator("input[type=file]").set_input_files(
        {
            "name": MARKUP + ".csv",
            "mimeType": "text/csv",
            "buffer": f"{MARKUP};y;kind\n{rows}".encode(),
        }
    )
    expect(page.locator("main")).to_contain_text(MARKUP + ".csv")
    expect(page.get_by_role("group", name="Its answers")).to_contain_text("<b>a")


def test_digits_are_learnt_drawn_and_downloaded(visit):
    page = visit("digits")
    expect(page.locator("#summary")).to_contain_text("right on the test set")
    result = gn.evaluate(gn.load(saved(page, "Download the model")))
    expect(page.locator("#summary")).to_contain_text(f"{result.accuracy:.2%}")
    press(page, "7 read as 2")
    expect(page.get_by_role("group", name="Test examples")).to_contain_text(
        f"{result.matrix[7, 2]} times, a 7 was read as 2"
    )
    page.locator("canvas.pad").scroll_into_view_if_needed()
    box = page.locator("canvas.pad").bounding_box()
    page.mouse.move(box["x"] + 60, box["y"] + 60)
    page.mouse.down()
    for x, y in [(190, 55), (150, 130), (115, 220)]:
        page.mouse.move(box["x"] + x, box["y"] + y, steps=4)
    page.mouse.up()
    expect(page.locator("#verdict")).to_have_text("It reads your digit as 7.")
    press(page, "Run the experiment")
    expect(page.locator("#outcome")).to_contain_text("better")


def test_the_transformer_follows_heads_temperature_and_your_own_gpt(visit):
    page, model, text = visit("transformer"), gn.load("gpt2"), f"{MARKUP} The trophy was too"
    page.get_by_label("text", exact=True).fill(text)
    page.locator("[data-head='0.3']").click()
    chances = page.get_by_role("group", name="The next token", exact=True)
    expect(chances).to_contain_text(f"{gn.lm.explain(model, text).next[0].probability:.1%}")
    expect(page.locator("#steps")).to_contain_text(
        f"{gn.lm.attention(model, text, 'too', block=0, head=3).weights.max():.4f}"
    )
    press(page, "Switch this head off")
    top = gn.lm.explain(model, text, edit=gn.lm.switch_off(0, 3)).next[0]
    expect(chances).to_contain_text(f"{top.probability:.1%}")
    page.get_by_label("temperature").press("Home")
    expect(chances).to_contain_text("100.0%")
    press(page, "Draw the next token")
    expect(page.get_by_label("text", exact=True)).to_have_value(text + top.text)
    expect(page.locator("#near")).to_contain_text("0.709")
    press(page, "Train on Moby-Dick")
    expect(page.locator("#samples")).to_contain_text("After 500 steps")
    press(page, "Look inside it")
    expect(page.locator("[data-head]")).to_have_count(9)


def test_nothing_goes_on_under_settings_that_no_longer_hold(visit):
    page = visit("playground")
    press(page, "Update")
    expect(page.locator("#summary")).to_contain_text("Step 1:")
    page.get_by_label("hidden layers").fill("9")
    page.get_by_label("hidden layers").press("Enter")
    expect(page.locator(".status.error")).to_contain_text("1 to 8 neurons")
    expect(page.get_by_role("button", name="Play")).to_be_disabled()

    page = visit("transformer?model=bert")
    expect(page.get_by_label("text", exact=True)).to_have_value(re.compile(r"too \[MASK\]\.$"))
    expect(page.get_by_role("group", name="In the other")).to_contain_text("looks at")
    page.get_by_label("other text").fill("")
    expect(page.get_by_role("group", name="In the other")).to_be_hidden()


def test_an_exercise_is_checked_and_solved(visit):
    page, problem = (
        visit("exercises?kind=temperature&seed=4"),
        gn.exercise.problem("temperature", 4),
    )
    for i, part in enumerate(problem.parts):
        page.locator(f"#part-{i}").fill(f"{part.value:.3f}".replace(".", ",") if i else "77")
    page.locator("#part-0").press("Enter")
    expect(page.locator("#score")).to_have_text("9 of 10 points")
    press(page, "Show the worked solution")
    expect(page.locator("#working")).to_contain_text(problem.parts[-1].line.right_side)


def test_slow_replies_and_a_dropped_connection(visit):
    page = visit("neuron")
    expect(page.locator("#forward")).to_contain_text("0.125559")
    page.route("**/api/neuron", lambda route: route.abort("connectionreset"))
    page.get_by_label("weight w₁").press("End")
    expect(page.locator(".status")).to_contain_text("connection to the lab is lost")
    page.route("**/api/neuron", lambda route: (time.sleep(0.3), route.continue_()))
    for _ in range(5):
        page.get_by_label("weight w₁").press("ArrowLeft")
    expect(page.locator("#forward")).to_contain_text("2.75·1")
    expect(page.locator(".status")).to_be_hidden()


@pytest.mark.parametrize("view", ["neuron", "playground", "digits", "transformer", "exercises"])
def test_nothing_sticks_out_on_a_phone(visit, view):
    page = visit(view)
    page.set_viewport_size({"width": 360, "height": 740})
    page.locator("main table, main svg image, main form input").first.wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
