"""MNIST's own digits, turned into the kinds of picture that people bring, must come back readable."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pillow_heif import register_heif_opener
from scipy import ndimage

import glassnet as gn
from glassnet.data import images
from glassnet.data.strokes import BlankPictureError, prepare_strokes


def sheet(digit, size=(480, 360), height=170, at=(150, 90), thin=False):
    """How much of each pixel the pen covers."""
    strokes = (
        np.asarray(Image.fromarray(digit).resize((height, height), Image.Resampling.BICUBIC)) > 0.5
    )
    if thin:
        depth = ndimage.distance_transform_edt(strokes)
        strokes = ndimage.gaussian_laplace(depth, 1.5) < -0.2
    cover = np.zeros(size[::-1])
    cover[at[1] : at[1] + height, at[0] : at[0] + height] = strokes
    return cover[..., None]


def photo(cover, paper=(0.9, 0.88, 0.8), pen=(0.1, 0.15, 0.5), light=1, grain=0.015):
    pixels = (cover * pen + (1 - cover) * paper) * light + np.random.default_rng(0).normal(
        0, grain, cover.shape
    )
    return Image.fromarray((pixels.clip(0, 1) * 255).astype(np.uint8))


def ruled(gap, squared=False, tilt=25):
    draw = ImageDraw.Draw(paper := Image.new("RGB", (480, 360), (235, 232, 220)))
    for at in range(-40, 520, gap):
        draw.line([(0, at), (480, at + tilt)], (130, 160, 210), 2)
        if squared:
            draw.line([(at, 0), (at - tilt, 360)], (130, 160, 210), 2)
    return np.asarray(paper) / 255


def transparent(cover, shade):
    return Image.fromarray(
        np.dstack([np.full_like(cover, shade)] * 3 + [cover * 255]).astype(np.uint8)
    )


Y, X = np.mgrid[:360, :480, :1][:2]
KINDS = {
    "pen on paper": lambda d: photo(sheet(d)),
    "chalk on a board": lambda d: photo(sheet(d), (0.1, 0.25, 0.15), (0.9, 0.9, 0.9)),
    "in the corner of a grey page": lambda d: photo(
        sheet(d, height=70, at=(405, 285)), (0.5, 0.5, 0.5), (0.1, 0.1, 0.1)
    ),
    "a hard shadow": lambda d: photo(
        sheet(d), light=np.where(X + Y > 400, 0.45, 1) * (1 - X / 1500)
    ),
    "the table shows": lambda d: photo(
        sheet(d), np.where(Y < 45 - X / 20, (0.35, 0.2, 0.1), (0.9, 0.9, 0.9))
    ),
    "faint pencil": lambda d: photo(sheet(d), pen=(0.72, 0.7, 0.65)),
    "red on yellow": lambda d: photo(sheet(d), (1, 0.9, 0.3), (1, 0.2, 0.2)),
    "ruled": lambda d: photo(sheet(d), ruled(45)),
    "squared": lambda d: photo(sheet(d), ruled(30, squared=True, tilt=8)),
    "hairline": lambda d: photo(sheet(d, thin=True), grain=0),
    "black on nothing": lambda d: transparent(sheet(d), 0),
    "white on nothing": lambda d: transparent(sheet(d), 255),
    "sixteen bits": lambda d: Image.fromarray((60000 - 50000 * sheet(d)[..., 0]).astype(np.uint16)),
    "MNIST itself": lambda d: Image.fromarray((d * 255).astype(np.uint8)),
}


def as_file(picture, kind="PNG", **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return io.BytesIO(file.getvalue())


@pytest.fixture(scope="module")
def reader():
    return gn.fit("mnist", hidden=[128], epochs=4, batch=128, rate=0.005, augment=0.7).model


@pytest.fixture(scope="module")
def digits():
    x, y = gn.load_data("mnist").train[:20]
    return x.reshape(-1, 28, 28), [str(label) for label in y]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_picture_is_read(reader, digits, kind):
    found = gn.predict(reader, *(as_file(KINDS[kind](digit)) for digit in digits[0]))
    assert np.mean(np.array(found.labels) == digits[1]) >= 0.85
    assert found.predictions[0].seen.shape == (28, 28)


def test_without_preparation_the_same_pictures_fail(reader, digits):
    found = gn.predict(
        reader, *(as_file(KINDS["pen on paper"](digit)) for digit in digits[0]), raw=True
    )
    assert np.mean(np.array(found.labels) == digits[1]) < 0.4


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_a_phone_held_sideways(digits, kind):
    register_heif_opener()
    upright = photo(sheet(digits[0][2]))
    (exif := Image.Exif())[0x0112] = 6
    sideways = as_file(
        upright.transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes(), quality=95
    )
    assert abs(images.open_picture(sideways) - images.open_picture(as_file(upright))).mean() < 0.02


@pytest.mark.parametrize(
    "page", [{"grain": 0}, {"grain": 0.05}, {"light": 1 - X / 900}, {"paper": ruled(45)}]
)
def test_a_blank_page_is_reported(page):
    with pytest.raises(BlankPictureError):
        prepare_strokes(images.open_picture(as_file(photo(np.zeros((360, 480, 1)), **page))))


def test_bad_files_are_named_and_the_rest_are_answered(reader, digits, tmp_path):
    photo(sheet(digits[0][1])).save(tmp_path / "good.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "good.png").read_bytes()[:900])
    Image.new("1", (15000, 15000)).save(tmp_path / "huge.png")
    cut, good, huge, lost = gn.predict(reader, tmp_path, tmp_path / "lost.png").predictions
    assert good.label == "0"
    assert (
        "cut.png is damaged" in cut.error,
        "huge.png is too large" in huge.error,
        "no file" in lost.error,
    ) == (True,) * 3


def test_a_folder_of_colour_pictures_trains_and_keeps_its_colours(tmp_path):
    for name, colour in {"apple": (200, 40, 40), "lime": (40, 200, 40)}.items():
        (tmp_path / name).mkdir()
        for i in range(10):
            Image.new("RGB", (30 + i, 40), tuple(c + i for c in colour)).save(
                tmp_path / name / f"{i}.png"
            )
    (tmp_path / "lime" / "broken.jpg").write_text("no")
    fitted = gn.fit(tmp_path, epochs=20)
    assert "broken.jpg" in fitted.settings["notes"][1]
    assert gn.predict(fitted.model, tmp_path / "apple/0.png", tmp_path / "lime/0.png").labels == [
        "apple",
        "lime",
    ]


def test_augmentation_moves_pixels_as_scipy_would_on_every_engine(digits):
    from glassnet import engines
    from glassnet.core.modes import in_mode, uniform
    from glassnet.training.augment import distorted, distortions

    def step(given):
        with in_mode(True, given["key"]):
            moved = distorted(given["x"], [28, 28], 1)
        with in_mode(True, given["key"]):
            return {"moved": moved, "draws": uniform((20, len(distortions(28, 28)[0])))}

    for engine in ("numpy", "numba"):
        found = engines.program(step, engine)(
            {"x": digits[0].reshape(20, -1), "key": np.array(5, np.int32)}
        )
        for digit, moved, draws in zip(digits[0], found["moved"], found["draws"], strict=True):
            places = np.mgrid[:28, :28].reshape(2, -1) + [
                (2 * draws - 1) @ moves for moves in distortions(28, 28)
            ]
            np.testing.assert_allclose(
                moved, ndimage.map_coordinates(digit, places, order=1, mode="nearest"), atol=2e-3
            )
