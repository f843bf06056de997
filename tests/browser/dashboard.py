"""The dashboard and the report as a reader meets them. ops/checks/groups/browser runs it."""

import csv
import json
import os
import re
import unittest
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from night import HOSTILE, Night
from playwright.sync_api import Browser, expect, sync_playwright

# For each chart in sight: the titles of its axes, and how many of its marks lie within them.
CHARTS = """[...document.querySelectorAll('canvas')].filter((canvas) => canvas.offsetParent).map((canvas) => {
  const chart = Chart.getChart(canvas);
  const drawn = chart.data.datasets.flatMap((_, index) => chart.getDatasetMeta(index).data);
  const { left, right, top, bottom } = chart.chartArea;
  return {
    value: chart.options.scales[chart.options.indexAxis === 'y' ? 'x' : 'y'].title.text,
    marks: drawn.length,
    inside: drawn.filter(({ x, y }) => x > left - 1 && x < right + 1 && y > top - 1 && y < bottom + 1).length,
  };
})"""


class Reading(unittest.TestCase):
    night: Night
    site: str
    browser: Browser

    @classmethod
    def setUpClass(cls):
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        cls.night = Night(Path(stack.enter_context(TemporaryDirectory())))
        cls.night.fill()
        cls.site = stack.enter_context(cls.night.served())
        playwright = stack.enter_context(sync_playwright())
        cls.browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"])
        expect.set_options(timeout=120_000)

    def setUp(self):
        self.context = self.browser.new_context()
        self.addCleanup(self.context.close)
        self.page = self.context.new_page()
        self.complaints: list[str] = []
        self.requests: list[str] = []
        self.page.on("console", lambda message: self.complaints.append(message.text))
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("dialog", self.refuse)
        self.page.on("request", lambda request: self.requests.append(request.url))

    def tearDown(self):
        self.assertEqual(self.complaints, [])
        self.assertEqual(
            [url for url in self.requests if not url.startswith(("http://127.0.0.1:", "file:"))], []
        )

    def refuse(self, dialog):
        self.complaints.append(f"a dialog: {dialog.message}")
        dialog.dismiss()

    def heading(self, name, level=1):
        return self.page.get_by_role("heading", name=name, level=level)

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def empty_night(self):
        folder = TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Night(Path(folder.name))

    def test_every_page_draws_its_charts_and_fits_a_phone(self):
        result = json.loads(self.night.call("show", "last", "--record"))
        pages = {
            "/": ["Sweeps"],
            "/sweeps/grid": ["Since it last ran", "Charts", "Heat map", "Share of the hardware's limit"],
            "/sweeps/buckets": ["Cold start against steady speed", "Latency by token position"],
            "/sweeps/policies": ["Latency by policy"],
            "/sweeps/imported-buckets": ["Cold start against steady speed"],
            "/sweeps/imported-policies": ["Latency by policy"],
            "/fleet": ["Agents", "Queue", "Timeline"],
            "/history": ["History"],
            "/checkpoints": ["Checkpoints"],
            f"/checkpoints/{result['checkpoint']['sha256']}": ["Findings"],
            f"/results/{result['result_id']}": ["Reproduce", "Samples", "Log", "Provenance"],
            "/explore": ["Explore"],
            "/explore?view=points": ["Points"],
        }
        for width in (1280, 360):
            self.page.set_viewport_size({"width": width, "height": 800})
            for place, headings in pages.items():
                with self.subTest(place=place, width=width):
                    self.assertEqual(self.page.goto(self.site + place).status, 200)
                    self.assertLessEqual(set(headings), set(self.page.locator("h1, h2").all_inner_texts()))
                    self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), width)
                    charts = self.page.evaluate(CHARTS)
                    if place.startswith(("/sweeps/", "/results/", "/history")):
                        self.assertGreater(len(charts), 0)
                    for chart in charts:
                        self.assertRegex(chart["value"], r"\(.+\)$")
                        self.assertGreater(chart["inside"], 0)
                        self.assertEqual(chart["inside"], chart["marks"])

    def test_a_filter_goes_into_the_url_and_leads_to_a_result_and_a_download(self):
        self.page.goto(self.site + "/explore")
        self.page.get_by_label("Filter").fill("batch = 4 and precision = bf16")
        self.page.keyboard.press("Enter")
        expect(self.page).to_have_url(re.compile(r"filter=batch\+%3D\+4"))
        expect(self.page.locator("tbody tr")).to_have_count(8)
        with self.page.expect_download() as download:
            self.follow("Download CSV")
        rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
        ids = self.page.locator("tbody code").all_inner_texts()
        self.assertEqual({row["result_id"] for row in rows}, set(ids))
        self.follow(ids[0])
        expect(self.page.get_by_text(f"nightbench reproduce {ids[0]}")).to_be_visible()

    def test_a_mark_leads_to_its_result_by_mouse_and_by_keyboard(self):
        self.page.goto(self.site + "/sweeps/grid")
        mark = self.page.evaluate("""() => {
          const { x, y } = Chart.getChart(document.querySelector('canvas')).getDatasetMeta(0).data[0];
          return { x, y };
        }""")
        self.page.locator("canvas").first.click(position=mark)
        expect(self.heading("Result")).to_be_visible()
        self.page.go_back()
        self.page.locator("summary").first.press("Enter")
        expect(self.page.locator("details[open] tbody tr")).to_have_count(6)
        for key in ("Tab", "Tab", "Enter"):
            self.page.keyboard.press(key)
        expect(self.heading("Result")).to_be_visible()

    def test_the_theme_follows_the_system_until_one_is_chosen(self):
        self.page.emulate_media(color_scheme="dark")
        self.page.goto(self.site + "/sweeps/grid")
        expect(self.page.locator("html")).to_have_css("color-scheme", "dark")
        self.page.get_by_role("button", name="Light theme").click()
        self.page.reload()
        expect(self.page.locator("html")).to_have_css("color-scheme", "light")

    def test_an_empty_database_says_how_to_start_and_a_running_sweep_advances_unprompted(self):
        night = self.empty_night()
        wait = "until [ -e go ]; do sleep 0.05; done; rm go"
        params = {"engine": "command", "command": ["sh", "-c", wait]}
        file = night.sweep_file({"name": "live", "params": params, "trials": 3})
        with night.served() as site:
            self.page.goto(site)
            expect(self.heading("No results yet")).to_be_visible()
            with night.running("run", file):
                self.follow("live")
                fleet = self.context.new_page()
                fleet.goto(site + "/fleet")
                for done in range(3):
                    for page in (self.page, fleet):
                        expect(page.locator("progress")).to_have_attribute("value", str(done))
                    expect(fleet.get_by_text(f"trial {done + 1}")).to_be_visible()
                    (night.folder / "go").touch()
                expect(self.heading("live finished")).to_be_visible()
                expect(fleet.get_by_text("No sweep is waiting or running")).to_be_visible()
        expect(fleet.get_by_role("status")).to_contain_text("has not answered")

    def test_a_hostile_name_is_text_in_the_dashboard_and_in_the_report(self):
        self.night.call("report", "-o", "report.html")
        for start in (self.site, (self.night.folder / "report.html").as_uri()):
            self.page.goto(start)
            self.follow("Sweeps")
            self.follow(HOSTILE)
            expect(self.heading(HOSTILE)).to_be_visible()
            expect(self.page).to_have_title(f"{HOSTILE} · nightbench")
            self.page.locator("section:visible", has_text="What failed").get_by_role("link").click()
            expect(self.page.locator(".log:visible")).to_contain_text(HOSTILE)

    def test_the_report_has_the_same_pages_with_no_network(self):
        self.night.call("report", "-o", "report.html")
        self.page.goto(self.site + "/sweeps/grid")
        served = (self.page.locator(".cards").inner_text(), self.page.evaluate(CHARTS))
        self.context.set_offline(True)
        self.requests.clear()
        self.page.goto((self.night.folder / "report.html").as_uri())
        self.assertEqual(
            (self.page.locator(".cards:visible").inner_text(), self.page.evaluate(CHARTS)), served
        )
        for tab in ("Fleet", "History", "Checkpoints", "Explore"):
            self.follow(tab)
            expect(self.heading(tab)).to_be_visible()
        with self.page.expect_download() as download:
            self.follow("Download CSV")
        self.assertEqual(download.value.path().read_text(), self.night.call("export", "--as", "csv"))
        self.page.go_back()
        expect(self.heading("Checkpoints")).to_be_visible()
        self.assertEqual(len(self.requests), 1)

    def test_a_regression_shows_before_any_scrolling_and_a_quiet_night_shows_none(self):
        night = self.empty_night()
        with night.served() as site:
            for slowdown in 1, 1, 1.1:
                night.run_nightly(slowdown)
                night.call("report", "-o", "report.html", "--force")
                report = (night.folder / "report.html").as_uri() + f"?{slowdown}"
                for width, height in (1280, 720), (360, 640):
                    self.page.set_viewport_size({"width": width, "height": height})
                    for address in site + "/sweeps/last", site, report:
                        self.page.goto(address)
                        worse = self.page.locator(".worse:visible")
                        expect(worse).to_have_count(int(slowdown > 1))
                        if slowdown > 1:
                            expect(worse.locator("li").first).to_contain_text(
                                re.compile(r"time is (9|10|11)\.\d% higher.*x=2")
                            )
                            expect(worse.locator("li").first).to_be_in_viewport(ratio=1)
                            expect(self.page.locator(".all-well:visible")).to_have_count(0)
            self.page.goto(site + "/sweeps/last")
            self.follow("Compare the two runs")
            expect(self.page.locator("tbody tr").first).to_contain_text("slower")

    def test_each_chart_is_saved_as_svg_png_and_csv(self):
        self.night.call("report", "-o", "report.html")
        for address in self.site + "/sweeps/grid", (self.night.folder / "report.html").as_uri():
            self.page.goto(address)
            for chart in self.page.locator("figure.chart:visible").all():
                saved = {}
                for kind in "SVG", "PNG", "CSV":
                    with self.page.expect_download() as download:
                        chart.get_by_role("button", name=f"Download as {kind}").click()
                    saved[kind] = download.value.path().read_bytes()
                    self.page.wait_for_timeout(110)  # Chromium drops downloads past ten a second
                plot = json.loads(chart.locator("script").text_content())
                values = [mark["y"] for series in plot["series"] for mark in series["marks"]]
                self.assertEqual(
                    [float(row[2]) for row in list(csv.reader(saved["CSV"].decode().splitlines()))[1:]],
                    values,
                )
                self.assertIn(
                    plot["y"]["title"], [part.text for part in ElementTree.fromstring(saved["SVG"])]
                )
                self.assertNotIn(b"NaN", saved["SVG"])
                self.assertEqual(saved["PNG"][1:4], b"PNG")

    def test_a_token_is_given_once(self):
        (self.night.folder / "token").write_text("0123456789abcdef\n")
        with self.night.served("--token-file", "token") as site:
            self.page.goto(site + "/history?token=0123456789abcdef")
            expect(self.page).to_have_url(site + "/history")
            self.follow("Explore")
            expect(self.heading("Explore")).to_be_visible()


if __name__ == "__main__":
    unittest.main()
