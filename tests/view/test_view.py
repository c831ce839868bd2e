import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import xpir
from xpir import Builder, op
from xpir.cli import execute

MODELS = Path(__file__).parents[2] / "examples/models"
ODD_NAMES = ['</text></svg><script>document.title="run"</script>', "a\"b'c & $title \\N {图}", "bell\a"]


def drawn(path):
    """The lines of each box, its rectangle, and the whole picture."""
    root = ElementTree.parse(path).getroot()
    boxes = [g for g in root.iterfind("{*}g") if g.get("class").startswith("op ")]
    sides = [[float(g.find("{*}rect").get(key)) for key in ("x", "y", "width", "height")] for g in boxes]
    return [[text.text for text in g.iterfind("{*}text")] for g in boxes], np.array(sides), root


def oddly_named():
    with Builder() as builder:
        first, second = (builder.input(name, [None]) for name in ODD_NAMES[:2])
        builder.output(ODD_NAMES[2], op.relu(first + second))
    return xpir.Program(builder.module)


def test_constants_fold_into_their_users(tmp_path):
    with Builder() as builder:
        bias = builder.parameter("b", np.ones(6, "float32")).reshape([1, 6])
        builder.output("y", (builder.input("x", [None, 6]) + bias).reshape([-1, 3]))
    xpir.Program(builder.module).view(path := tmp_path / "m.svg")
    assert drawn(path)[0] == [
        ["x", "float32[x_0, 6]"],
        ["add", "y = float32[1, 6]", "float32[x_0, 6]"],
        ["reshape", "shape = [-1, 3]", "float32[2*x_0, 3]"],
        ["y", "float32[2*x_0, 3]"],
    ]


def test_regions_hold_their_ops_and_ops_show_their_times(tmp_path):
    path = tmp_path / "m.svg"
    assert execute(["view", str(MODELS / "loop"), "-i", str(MODELS / "loop/input.npz"), "-o", str(path)]) == 0
    lines, sides, root = drawn(path)
    regions = {g.find("{*}text").text: g.find("{*}rect") for g in root.iterfind("{*}g[@class='region']")}
    assert list(regions) == ["while: body", "if: then", "if: else"]
    left, top, width, height = (
        float(regions["while: body"].get(key)) for key in ("x", "y", "width", "height")
    )
    inside = [
        text
        for text, (x, y, *_) in zip(lines, sides, strict=True)
        if 0 < x - left < width and 0 < y - top < height
    ]
    assert [text[0] for text in inside] == ["scale", "matmul", "add", "tanh", "less_than", "cf.yield"]
    assert inside[1][-1].endswith(" ms")


def test_shardings_and_collectives_show(shared, tmp_path):
    xpir.load(shared / "samples/dist/mlp_2x2/2_partition.json").view(path := tmp_path / "m.svg")
    lines, _, root = drawn(path)
    assert any("dp: split 0, mp: partial sum" in text for text in lines)
    assert len(root.findall("{*}g[@class='op collective']")) == 1


@pytest.mark.parametrize("model", ["PP-DocLayout_plus-L"], indirect=True)
def test_no_boxes_overlap_in_a_large_model(model, tmp_path, capfd):
    path = tmp_path / "m.svg"
    assert execute(["view", str(model.source), "-o", str(path)]) == 0
    _, sides, _ = drawn(path)
    start, end = sides[:, :2], sides[:, :2] + sides[:, 2:]
    assert 1000 < len(sides) < 1300
    assert ((start[:, None] < end) & (start < end[:, None])).all(-1).sum() == len(sides)
    assert capfd.readouterr().err == ""


def test_names_stay_text(tmp_path):
    oddly_named().view(path := tmp_path / "m.svg")
    titles = [lines[0] for lines in drawn(path)[0]]
    assert titles == [*ODD_NAMES[:2], "add", "relu", "bell\\x07"]


def test_an_empty_program_is_drawn(tmp_path):
    xpir.Program(Builder().module).view(path := tmp_path / "m.svg")
    assert drawn(path)[0] == []


@pytest.mark.upstream
def test_the_page_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    xpir.load(MODELS / "transformer").view(tmp_path / "m.html")
    oddly_named().view(tmp_path / "odd.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "m.html").as_uri())

        page.keyboard.press("/")
        page.keyboard.type("= pd_op.matmul")
        count = xpir.load(MODELS / "transformer").info()["ops"]["pd_op.matmul"]
        page.keyboard.press("Enter")
        assert page.text_content("output") == f"2 of {count}" and "transpose_x" in page.text_content("pre")
        chosen = page.locator(f"#{page.get_attribute('.op.chosen', 'id')}")
        before = chosen.bounding_box()
        assert abs(before["x"] + before["width"] / 2 - page.viewport_size["width"] / 2) < 5

        page.mouse.move(100, 300)
        page.mouse.down()
        page.mouse.move(160, 340)
        page.mouse.up()
        moved = chosen.bounding_box()
        assert (moved["x"] - before["x"], moved["y"] - before["y"]) == pytest.approx((60, 40), abs=1)
        page.mouse.wheel(0, -200)
        page.wait_for_function("() => view.scale > 1.4")
        assert chosen.bounding_box()["width"] > 1.4 * before["width"]

        page.goto((tmp_path / "odd.html").as_uri())
        page.click("#op0")
        assert page.title() == "program" and ODD_NAMES[0] in page.text_content("pre")
        assert errors == [] and len(requests) == 2


def test_a_long_program_keeps_every_edge(tmp_path):
    with Builder() as builder:
        x = y = builder.input("x", [2])
        for _ in range(1600):
            y = op.relu(y)
        builder.output("y", x + y)
    xpir.Program(builder.module).view(path := tmp_path / "m.svg")
    _, sides, root = drawn(path)
    assert (np.diff(sides[:, 1]) > 0).all()
    assert len(root.findall("{*}path")) == 1603
