"""Opens the pages of `nnc explain` and `nnc ab` in headless Chromium, and uses them."""

import json
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from hostile import NAMES, write_hostile_model

VIEWS = ["Stages", "Graph", "IR", "Decisions", "Kernels", "Arena", "Profile"]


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
    return json.loads(subprocess.run([os.environ["NNC"], *arguments, "-json"], stdout=subprocess.PIPE, check=True).stdout)


def explain(page, folder, model, *flags):
    report = nnc("explain", model, "-threads=1", "-o", folder / "page.html", *flags)
    page.goto((folder / "page.html").as_uri())
    return report


def open_view(page, name):
    page.get_by_role("tab", name=name).click()
    return page.locator(f".view[aria-label={name}]")


def find(page, node):
    page.get_by_label("Find a node").fill(node)
    page.keyboard.press("Enter")


def overflowing(page, selector):
    return page.locator(selector).evaluate_all("all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)")


# The size objective builds few kernels, which is quick, and leaves the graph as large.
@pytest.mark.parametrize("model", ["zoo:resnet50", "zoo:vit_tiny"])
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
    expect(open_view(page, "Decisions").locator(".browser > :first-child tbody tr")).to_have_count(len(report["decisions"]))


def test_differences_decisions_and_links(page, tmp_path):
    overturned = {"kind": "fusion", "site": "linear_10 -> relu_11", "option": "separate"}
    (tmp_path / "replay.json").write_text(json.dumps({"nnc_replay": 1, "decisions": [overturned]}))
    explain(page, tmp_path, "zoo:lenet", "-replay", tmp_path / "replay.json", "-dump", tmp_path)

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
        words = subprocess.run(["bash", "-c", "printf '%s\\0' " + page.locator(".command").text_content()], capture_output=True, check=True)
        assert words.stdout.decode().split("\0")[-2] == node
    for name in VIEWS:
        open_view(page, name)
    expect(page.locator("script")).to_have_count(2)
    expect(page.locator("img")).to_have_count(0)


def test_the_comparison_fits_its_columns(page, tmp_path):
    model = write_hostile_model(tmp_path)
    report = nnc("ab", "default", "random", model, "-threads=1", "-html", tmp_path / "ab.html")
    page.goto((tmp_path / "ab.html").as_uri())
    expect(page.locator(".conclusion")).to_contain_text(report["verdict"])
    expect(page.locator("script, img")).to_have_count(0)
    expect(page.locator("table.plot").first.locator("tbody tr").first).to_contain_text(f"{report['latency']['ratio']:.3f}")
    expect(page.locator("table.changes tbody tr")).to_have_count(len(report["modules"][0]["differences"]))
    for width in (1400, 800):
        page.set_viewport_size({"width": width, "height": 800})
        assert not overflowing(page, "html, td, th")
