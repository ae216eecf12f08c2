"""Opens the pages of `nnc explain` and `nnc ab` in headless Chromium, and uses them."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import expect, sync_playwright

import testenv
from hostile import NAMES, write_hostile_model

VIEWS = ["Stages", "Graph", "IR", "Decisions", "Kernels", "Arena", "Profile"]
WIDTHS = testenv.sample(1, [390, 768, 1280])
OVERTURNED = ("fusion", "linear_10 -> relu_11", "separate")
CUT_WIDTHS = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.clientWidth)"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """A tab that must see no error, no dialogue and no request but for its own file."""
    tab, mishaps = browser.new_page(viewport={"width": 1400, "height": 800}), []
    tab.on("pageerror", lambda error: mishaps.append(error.stack))
    tab.on("console", lambda message: mishaps.append(message.text))
    tab.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: request.is_navigation_request() or mishaps.append(request.url))
    yield tab
    tab.close()
    assert not mishaps


def nnc(*arguments):
    return json.loads(
        subprocess.run([os.environ["NNC"], *arguments, "-json"], stdout=subprocess.PIPE, check=True).stdout
    )


def write_replay(folder, *decisions):
    listed = [dict(zip(("kind", "site", "option"), decision, strict=True)) for decision in decisions]
    (folder / "replay.json").write_text(json.dumps({"nnc_replay": 1, "decisions": listed}))
    return folder / "replay.json"


def explained(folder, model, *flags):
    report = nnc("explain", model, "-threads=1", "-o", folder / "page.html", *flags)
    return report | {"url": (folder / "page.html").as_uri()}


def explain(page, folder, model, *flags):
    report = explained(folder, model, *flags)
    page.goto(report["url"])
    return report


def open_view(page, name):
    page.get_by_role("tab", name=name).click()
    return page.locator(f".view[aria-label={name}]")


def find(page, node):
    page.get_by_label("Find a node").fill(node)
    page.keyboard.press("Enter")


def overflowing(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    )


# The size objective builds few kernels, which is quick, and leaves the graph as large.
@pytest.mark.parametrize("model", ["zoo:resnet50", "zoo:vit_tiny"])
@pytest.mark.exhaustive
def test_a_node_is_followed_through_every_view_of_a_large_model(page, tmp_path, model):
    report = explain(page, tmp_path, model, "-objective=size")
    fused = [call for call in report["calls"] if len(call["nodes"]) > 1]
    call = fused[len(fused) * 3 // 4]
    node = call["nodes"][-1]
    find(page, node)
    expect(page.locator("#life h2")).to_have_text(node)
    expect(page.locator("#life")).to_contain_text(call["kernel"])
    for name in VIEWS:
        view = open_view(page, name)
        expect(view.locator("tr.selected, .row.selected, .line.selected, .block.selected").first).to_be_in_viewport()
        assert not overflowing(page, "body, aside")
    expect(open_view(page, "Graph").locator(".row.selected").last).to_contain_text(call["nodes"][0])
    expect(open_view(page, "Kernels").locator("pre")).to_contain_text(f"NNC_KERNEL({call['kernel']})")
    expect(open_view(page, "Decisions").locator(".browser > :first-child tbody tr")).to_have_count(
        len(report["decisions"])
    )


def test_differences_decisions_and_links(page, tmp_path):
    explain(page, tmp_path, "zoo:lenet", "-replay", write_replay(tmp_path, OVERTURNED), "-dump", tmp_path)

    page.get_by_role("button", name="fuse", exact=True).click()
    (fuse,) = tmp_path.glob("plan1/*-fuse.txt")
    (earlier,) = tmp_path.glob(f"plan1/{int(fuse.name[:2]) - 1}-*.txt")
    before, after = earlier.read_text().splitlines(), fuse.read_text().splitlines()
    assert page.locator(".line:not(.removed)").all_text_contents() == after
    assert page.locator(".line.removed").all_text_contents() == [line for line in before if line not in after]
    assert page.locator(".line.added").all_text_contents() == [line for line in after if line not in before]

    decisions = open_view(page, "Decisions")
    decisions.get_by_label("Only departures").check()
    decisions.locator(".browser > :first-child tbody tr:visible").click()  # which fails unless there is just one
    expect(decisions.locator(".detail")).to_contain_text("The heuristic chose fuse, and the policy separate.")
    expect(decisions.locator(".detail tr", has_text="value_bytes").locator(".number")).to_have_text(str(84 * 4))

    open_view(page, "Graph").locator(".row", has_text="relu_5").first.click()
    kernels = open_view(page, "Kernels")
    kernels.locator("summary").last.click()
    expect(kernels.locator("details pre")).to_contain_text("_tasks(")
    page.reload()
    expect(kernels.locator(".use.selected .chip")).to_have_text(["conv_4", "relu_5"])


def test_hostile_names_stay_text(page, tmp_path):
    explain(page, tmp_path, write_hostile_model(tmp_path))
    for node in NAMES:
        shown = node.replace("\n", "␊")
        find(page, shown)
        expect(page.locator("#life h2")).to_have_text(shown)
        words = subprocess.run(
            ["bash", "-c", "printf '%s\\0' " + page.locator(".command").text_content()], capture_output=True, check=True
        )
        assert words.stdout.decode().split("\0")[-2] == node
    for name in VIEWS:
        open_view(page, name)
    expect(page.locator("script")).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)


def write_banded_model(folder):
    """Two convolutions with long names, and an image between them that no second-level cache holds."""
    names = [f"backbone/features/stage_1/block_{i}/convolution" for i in (1, 2)]
    nodes = [
        helper.make_node("Conv", [read, weight], [result], name, pads=[1] * 4)
        for read, weight, result, name in zip("xh", "vw", "hy", names, strict=True)
    ]
    shapes = {"v": (16, 1, 3, 3), "w": (8, 16, 3, 3), "x": (1, 1, 320, 320), "y": (1, 8, 320, 320)}
    weights = [numpy_helper.from_array(np.ones(shapes[name], np.float32), name) for name in "vw"]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name]) for name in "xy")
    graph = helper.make_graph(nodes, "banded", [x], [y], weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, folder / "banded.onnx")
    return folder / "banded.onnx", names


@pytest.fixture(scope="module")
def lenet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lenet")
    return explained(folder, "zoo:lenet", "-replay", write_replay(folder, OVERTURNED))


@pytest.fixture(scope="module")
def banded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("banded")
    model, names = write_banded_model(folder)
    replay = write_replay(folder, ("fusion", " -> ".join(names) + " (bands)", "fuse"))
    return explained(folder, model, "-objective=size", "-replay", replay) | {"names": names}


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ab")
    models = [write_hostile_model(folder), "zoo:lenet"]
    report = nnc("ab", "default", "random", *models, "-threads=1", "-objective=size", "-html", folder / "ab.html")
    return report | {"url": (folder / "ab.html").as_uri()}


def visit(page, report, width=1280):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report["url"])


def has_focus(target):
    return target.evaluate("e => e === document.activeElement")


def press_by_keyboard(page, target):
    """Reaches the target as a person would: by Tab, and within a list by the arrows."""
    in_its_list = "e => e.tabIndex < 0 && e.parentElement === document.activeElement.parentElement"
    is_ahead = "e => Boolean(document.activeElement.compareDocumentPosition(e) & Node.DOCUMENT_POSITION_FOLLOWING)"
    for _ in range(100):
        if has_focus(target):
            expect(target).to_be_in_viewport()
            return page.keyboard.press("Enter")
        keys = ("ArrowUp", "ArrowDown") if target.evaluate(in_its_list) else ("Shift+Tab", "Tab")
        page.keyboard.press(keys[target.evaluate(is_ahead)])
    pytest.fail("the keyboard does not reach it")


@pytest.fixture(params=["mouse", "keyboard"])
def press(request, page):
    return lambda target: target.click() if request.param == "mouse" else press_by_keyboard(page, target)


@pytest.mark.parametrize("width", WIDTHS)
def test_an_item_is_selected_in_each_view(page, lenet, press, width):
    visit(page, lenet, width)
    for name, items, node in [
        ("Graph", ".column:last-child .row:has-text('conv_4')", "conv_4"),
        ("IR", ".line:has-text('max_pool_3')", "max_pool_3"),
        ("Decisions", "tbody tr:has-text('max_pool_6')", "max_pool_6"),
        ("Kernels", "tbody tr:has-text('conv_1')", "conv_1"),
        ("Arena", ".block[title^=relu_5]", "conv_4"),
        ("Profile", "tbody tr:has-text('max_pool_3')", "max_pool_3"),
    ]:
        press(page.get_by_role("tab", name=name))
        item = page.locator(f".view[aria-label={name}]").locator(items).first
        press(item)
        expect(page.locator("#life h2")).to_have_text(node)
        expect(item).to_have_class(re.compile("selected"))
        assert not overflowing(page, "html, aside")


@pytest.mark.parametrize("width", WIDTHS)
def test_the_panel_links_to_items_that_the_address_reopens(page, lenet, press, width):
    visit(page, lenet, width)
    find(page, "conv_4")
    (call,) = (call for call in lenet["calls"] if "conv_4" in call["nodes"])
    for link, title in [(".entry:has-text('inlining') a", "conv_4"), (f"a:text('{call['kernel']}')", call["kernel"])]:
        press(page.locator("#life").locator(link))
        opened = page.locator(".view:visible tr.open")
        expect(opened).to_be_focused()
        expect(opened).to_be_in_viewport()
        row = opened.text_content()
        page.reload()
        expect(page.locator(".view:visible .detail h2")).to_have_text(title)
        expect(opened).to_have_text(row)
    page.go_back()
    expect(page.locator(".view:visible tr.open .kind")).to_have_text("inlining")


def test_the_page_names_the_advisor_and_times_each_kernel(page, lenet):
    visit(page, lenet)
    expect(page.locator("#advisor")).to_have_text(re.compile("Advisor: default, replaying .*replay.json"))
    shown = open_view(page, "Kernels").locator(".browser > :first-child td:last-child").all_text_contents()
    times = {}
    for call in lenet["calls"]:
        times[call["kernel"]] = times.get(call["kernel"], 0) + call["ms"]
    in_ms = [float(text.split()[0]) / (1000 if "µs" in text else 1) for text in shown]
    assert in_ms == pytest.approx(list(times.values()), rel=0.01, abs=0.00051)


def test_searching_again_finds_the_node_again_or_the_next_one(page, lenet):
    visit(page, lenet)
    search, title = page.get_by_label("Find a node"), page.locator("#life h2")
    find(page, "conv_4")
    open_view(page, "Graph").locator(".row", has_text="relu_2").first.click()
    expect(title).to_have_text("relu_2")
    search.press("Enter")
    expect(title).to_have_text("conv_4")
    search.fill("pool")
    for node in ["max_pool_3", "max_pool_6", "max_pool_3"]:
        search.press("Enter")
        expect(title).to_have_text(node)


def test_a_filter_leaves_no_hidden_decision_selected(page, lenet):
    visit(page, lenet)
    view = open_view(page, "Decisions")
    view.locator("tr", has_text="schedule").first.click()
    view.get_by_label("Only departures").check()
    expect(view.locator(".detail h2")).to_have_text(OVERTURNED[1])
    expect(view.locator("tr[hidden]:is(.open, .selected)")).to_have_count(0)
    assert "decision=" not in page.url
    view.get_by_label("Kind").select_option("schedule")
    page.reload()
    expect(view.locator(".detail")).to_have_text("There is no decision to show.")
    find(page, "conv_4")
    page.locator("#life .entry", has_text="inlining").get_by_role("link").click()
    expect(view.locator("tr.open:visible .kind")).to_have_text("inlining")


@pytest.mark.parametrize("width", WIDTHS)
def test_the_arenas_labels_stand_at_what_they_name(page, lenet, width):
    visit(page, lenet, width)
    arena = open_view(page, "Arena").locator(".arena")
    ticks = {int(tick.text_content().split()[-1]): tick.bounding_box() for tick in arena.locator(".tick").all()}
    checked = set()
    for block in arena.locator(".block").all():
        box = block.bounding_box()
        first, last = map(int, re.search(r"step (\d+) to (\d+)", block.get_attribute("title")).groups())
        for step in ticks.keys() & range(first, last + 1):
            middle = box["x"] + box["width"] * (step - first + 0.5) / (last - first + 1)
            assert ticks[step]["x"] + ticks[step]["width"] / 2 == pytest.approx(middle, abs=1)
            checked.add(step)
    assert checked == ticks.keys()
    frame = arena.bounding_box()
    for label in arena.locator(".level span").all():
        (amount, unit), box = label.text_content().split(), label.bounding_box()
        share = float(amount) * {"B": 1, "KiB": 1024}[unit] / lenet["arena_bytes"]
        assert box["y"] + box["height"] / 2 == pytest.approx(frame["y"] + frame["height"] * (1 - share), abs=3)
        assert box["x"] >= 0


def test_the_line_of_live_memory_touches_the_peak_that_is_named(page, lenet):
    visit(page, lenet)
    view, peak = open_view(page, "Arena"), lenet["peak"]
    expect(view.locator(".peak")).to_contain_text(peak["nodes"][0])
    expect(view.locator(".peak")).to_contain_text(peak["buffers"][0]["name"])
    frame, line = view.locator(".arena").bounding_box(), view.locator(".alive polyline")
    top = line.evaluate("line => line.getBoundingClientRect().top")
    assert top == pytest.approx(frame["y"] + frame["height"] * (1 - peak["bytes"] / lenet["arena_bytes"]), abs=3)


def test_a_point_of_the_trade_off_leads_to_its_flags(page, tmp_path):
    plot = tmp_path / "memory.html"
    tuned = nnc("tune", "zoo:lenet", "-objective=memory", "-episodes=2", "-o", tmp_path / "r", "-html", plot)
    visit(page, {"url": plot.as_uri()})
    expect(page.locator("circle")).to_have_count(len(tuned["trade_offs"]))
    page.locator("circle").first.click()
    expect(page.locator("tr:target code")).to_have_text("-objective=speed")


def test_a_banded_layer_has_its_whole_shape(page, banded):
    visit(page, banded)
    assert len(banded["calls"]) > 4
    shapes = open_view(page, "Graph").locator(".column:last-child .row:not(.port) .type").all_text_contents()
    assert set(shapes) == {"[1,16,320,320]", "[1,8,320,320]"}
    expect(open_view(page, "Profile").locator("tbody")).to_contain_text("[1,16,320,320] in parts, such as")


@pytest.mark.parametrize("width", [*WIDTHS, 1024])
def test_names_keep_their_room(page, banded, width):
    visit(page, banded, width)
    for name in ["Graph", "Decisions", "Kernels", "Profile"]:
        cut = open_view(page, name).locator(".name:visible").evaluate_all(CUT_WIDTHS)
        assert min(cut, default=width) >= 70, name
        assert not overflowing(page, "html")


@pytest.mark.parametrize("width", WIDTHS)
def test_the_comparison_fits_and_unfolds(page, comparison, press, width):
    visit(page, comparison, width)
    expect(page.locator(".conclusion")).to_contain_text(comparison["verdict"])
    expect(page.locator("script, img")).to_have_count(0)
    overall = page.locator("table.plot").first.locator("tbody tr").first
    expect(overall).to_contain_text(f"{comparison['latency']['ratio']:.3f}")
    press(page.locator("summary"))
    changes = sum(len(module["differences"]) for module in comparison["modules"])
    expect(page.locator("table.changes tbody tr:visible")).to_have_count(changes)
    assert not overflowing(page, "html, td, th")
    cells = page.locator("td:is(.module, .site, .option, .bar)")
    assert min(cells.evaluate_all("all => all.map(e => e.clientWidth)")) >= 120


def test_the_comparisons_totals_add_up_to_the_change_in_size(page, comparison):
    def figures(cells):
        return [float(text.strip().rstrip("%")) for text in cells.all_text_contents()]

    visit(page, comparison)
    changes = [100 * (module["shipped_size"]["ratio"] - 1) for module in comparison["modules"]]
    # The library's padding and symbols belong to no decision.
    assert figures(page.locator(".totals .total")) == pytest.approx(changes, rel=0.15, abs=2)
    groups = page.locator("table.changes tbody").all()
    assert len(groups) == sum(len({d["group"] for d in module["differences"]}) for module in comparison["modules"])
    for group in groups:
        assert figures(group.locator(".total")) == pytest.approx([sum(figures(group.locator(".cost")))], abs=0.1)
