# SPDX-License-Identifier: GPL-2.0-only
"""Usage: page.py CAPTURE. Drives the exported pages as a user would, and prints TAP."""
import json
import subprocess
import sys
import tempfile
import traceback
from typing import Any

from selenium.webdriver import ActionChains, Chrome, ChromeOptions, ChromeService, Keys

CAPTURE = sys.argv[1]
ROWS = "#layers tbody tr"
POINTS = "#roofline circle"


class Page:
    def __init__(self, folder: str) -> None:
        options = ChromeOptions()
        for flag in ("headless", "no-sandbox", "disable-gpu", "no-proxy-server",
                     "disable-background-networking", "disable-smooth-scrolling",
                     "host-resolver-rules=MAP * ~NOTFOUND", f"user-data-dir={folder}/profile"):
            options.add_argument("--" + flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        options.ignore_local_proxy_environment_variables()
        self.browser = Chrome(options, ChromeService("/usr/bin/chromedriver"))
        self.folder = folder

    def open(self, *options: str, width: int = 1280, to: str = "html") -> None:
        path = f"{self.folder}/page.{'html' if to == 'html' else 'svg'}"
        subprocess.run(["npu", "export", CAPTURE, "--to", to, "-o", path, *options], check=True)
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})
        self.browser.get("about:blank")
        self.browser.get("file://" + path)

    def all(self, selector: str) -> Any:
        return self.browser.find_elements("css selector", selector)

    def one(self, selector: str) -> Any:
        return self.all(selector)[0]

    def js(self, expression: str, *arguments: Any) -> Any:
        return self.browser.execute_script("return " + expression, *arguments)

    def keys(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()

    def hover(self, element: Any, x: int = 0, y: int = 0) -> None:
        """A scroll hides the tooltip, so its event must have passed first."""
        self.browser.execute_async_script("""
            arguments[0].scrollIntoView({block: "nearest"});
            requestAnimationFrame(() => requestAnimationFrame(arguments[1]));""", element)
        ActionChains(self.browser, 0).move_to_element_with_offset(element, x, y).perform()

    def column(self, number: int) -> list[str]:
        return [cell.get_attribute("textContent")
                for cell in self.all(f"{ROWS} td:nth-child({number})")]

    def tab_to(self, selector: str) -> Any:
        for _ in range(80):
            self.keys(Keys.TAB)
            if self.js("document.activeElement.matches(arguments[0])", selector):
                return self.browser.switch_to.active_element
        raise AssertionError(f"Tab does not reach {selector}")


def report(*options: str) -> Any:
    command = ["npu", "report", CAPTURE, "--format=json", *options]
    return json.loads(subprocess.check_output(command))


def test_a_layer_is_selected_in_every_view(page: Page) -> None:
    page.open()
    model = page.one("#model-choice").get_attribute("value")
    first, second = report("--by=layer", "--model", model)["rows"][:2]
    for target, row in (page.one(ROWS), first), (page.all(POINTS)[1], second):
        target.click()
        chosen = page.all('#layers [aria-selected="true"] td')
        assert chosen[0].text == str(row["id"])
        assert page.one("circle.chosen").get_attribute("aria-label") == chosen[1].text
        assert f"layer {row['id']}," in page.one("#timeline-details").text
        assert f"array_fill {row['causes']['array_fill'] // row['count']:,}," in \
            page.one("#causes").text


def test_a_slow_request_opens_on_its_run(page: Page) -> None:
    page.open()
    slowest = report("--slowest=10")["slowest"]
    assert any(slow["preempted_ns"] for slow in slowest)
    for row, slow in zip(page.all("#slowest tbody tr"), slowest):
        row.click()
        page.one("#zoom-all").click()
        page.one("#zoom-request").click()
        assert f"request {slow['id']} " in page.one("#timeline-details").text
        assert page.js("timeline.to - timeline.from") <= \
            1.21 * (slow["run_ns"] + slow["preempted_ns"])
        assert row.get_attribute("aria-selected") == "true"


def test_keys_reach_everything(page: Page) -> None:
    page.open()
    page.tab_to("#timeline")
    page.keys(Keys.DOWN)
    first = page.one("#timeline-details").text
    page.keys(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT)
    assert "request" in first and page.one("#timeline-details").text != first
    page.keys(Keys.ENTER)
    span = page.js("timeline.to - timeline.from")
    page.keys("+")
    assert page.js("timeline.to - timeline.from") < span
    page.keys("--")
    assert page.js("timeline.to - timeline.from") > span
    page.keys(Keys.DOWN, Keys.ENTER)
    assert page.all('#layers [aria-selected="true"]')
    for selector in ROWS, POINTS:
        page.tab_to(selector)
        page.keys(Keys.DOWN, Keys.DOWN)
        assert page.column(2)[2] in page.one("#tooltip").text
        page.keys(Keys.ENTER)
        assert page.column(2)[2] in page.one("#causes").text
    page.tab_to("#slowest tbody tr")


def test_the_filter_and_the_order_go_by_what_is_shown(page: Page) -> None:
    page.open()
    page.all("#layers th")[1].click()
    assert page.column(2) == sorted(page.column(2), key=str.lower)
    # Layer 11 has no MACs, and so no point.
    for word, ids, points in ("block1_conv2", ["2"], 1), ("11", ["11"], 0), ("BiasAdd", [], 0):
        page.one("#layer-filter").send_keys(Keys.CONTROL, "a", Keys.NULL, word)
        assert page.column(1) == ids
        assert len(page.all(POINTS)) == points


def test_nothing_is_cut_off(page: Page) -> None:
    for width in 1280, 800:
        page.open(width=width)
        assert not page.js("""[...document.querySelectorAll("#layers, #slowest, td, body")]
            .filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.id)""")


def test_nothing_goes_stale(page: Page) -> None:
    page.open()
    page.one("#zoom-request").click()
    page.hover(page.one("#timeline"), 60, 70 - page.one("#timeline").size["height"] // 2)
    assert page.one("#tooltip").is_displayed()
    page.keys("d")
    assert not page.one("#tooltip").is_displayed()
    assert page.js("(layers.scrollTop = 500, layers.scrollTop)")
    page.one("#model-choice").send_keys(Keys.DOWN)
    assert page.js("layers.scrollTop") == 0


def test_no_point_hides_another(page: Page) -> None:
    page.open("--model=sample_dscnn")
    assert len(set(page.column(4))) < len(page.column(4)) - 2
    for point in page.all(POINTS):
        page.hover(point)
        assert page.one("#tooltip div").text == point.get_attribute("aria-label")


def test_share_is_labelled_and_bound_is_as_in_csv(page: Page) -> None:
    page.open("--model=sample_resnet")
    assert page.all("#layers th")[4].text == "Share of model"
    bounds = {str(row["id"]): row["bound"] or "\u2013"
              for row in report("--by=layer", "--model=sample_resnet")["rows"] if row["id"] >= 0}
    assert dict(zip(page.column(1), page.column(8))) == bounds


def test_an_empty_part_says_so(page: Page) -> None:
    page.open("--start=100")
    count = report()["total"]["requests"]
    assert page.one("main").text == \
        f"The options of this export choose none of the capture's {count:,} requests."


def test_the_flame_graph_searches_and_takes_keys(page: Page) -> None:
    def labels() -> Any:
        return page.js("[...document.querySelectorAll('.frame text')].map((t) => t.textContent)")

    page.open(to="flamegraph")
    before = labels()
    page.keys("/", "block1_conv2")
    assert len(page.all(".match")) == 2
    page.keys(Keys.ENTER)
    assert "block1_conv2_1" in labels()
    page.keys(Keys.DOWN, Keys.ENTER)
    assert page.js("document.activeElement.dataset.name") == "sample_resnet"
    shown = page.js("""frames.filter((f) => f.parent?.node === document.activeElement)
        .map((f) => f.node.lastChild.textContent).filter(Boolean)""")
    assert len(set(shown)) == len(shown) > 3
    page.keys(Keys.ESCAPE)
    assert labels() == before and not page.all(".match")


def main() -> int:
    tests = [test for name, test in globals().items() if name.startswith("test_")]
    failures = 0
    print(f"TAP version 13\n1..{len(tests)}")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Page(folder)
        for number, test in enumerate(tests, 1):
            try:
                test(page)
                errors = page.browser.get_log("browser")
                assert not errors, errors
            except Exception:
                print("# " + traceback.format_exc().split("Stacktrace")[0].replace("\n", "\n# "))
                print("not ", end="")
                failures += 1
            print(f"ok {number} {test.__name__[5:].replace('_', ' ')}", flush=True)
        page.browser.quit()
    return failures > 0


sys.exit(main())
