"""The Python package, on a sweep of a script that reports the times that it is told to."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import nightbench

MANUAL = Path(__file__).resolve().parents[2] / "docs/python.md"
REPORT = """echo '{"event": "samples", "metric": "time", "unit": "s", "values": ['$1,$1']}' \\
  >> "$NIGHTBENCH_EVENTS"
"""


class Frames(unittest.TestCase):
    folder: Any
    points: Any
    database: nightbench.Database

    @classmethod
    def setUpClass(cls):
        cls.folder = tempfile.TemporaryDirectory()
        os.chdir(cls.folder.name)
        for name in "DB", "CACHE_DIR", "LOCK_DIR":
            os.environ[f"NIGHTBENCH_{name}"] = str(Path(name).resolve())
        Path("LOCK_DIR").mkdir()
        os.environ["MPLBACKEND"] = "agg"
        Path("report.sh").write_text(REPORT)
        params = {"engine": "command", "command": ["sh", Path("report.sh"), "{ms}e-3"], "unit": "it's é"}
        sweep = {"params": params, "matrix": {"ms": range(10, 30, 10)}, "pair_on": "ms", "reruns": 0}
        cls.points = nightbench.run(sweep, db="r.db")
        cls.database = nightbench.open("r.db")

    def test_a_run_gives_its_points(self):
        self.assertEqual(self.points.set_index("ms")["median"].to_dict(), {10: 0.01, 20: 0.02})

    def test_a_query_has_the_programs_figures_and_a_column_for_each_parameter(self):
        frame = self.database.query("ms = 20", metric="wall.latency")
        words = ["query", "ms = 20", "--metric", "wall.latency", "--format", "json", "--db", "r.db"]
        (row,) = json.loads(subprocess.check_output(["nightbench", *words]))
        self.assertEqual(
            frame[["median", "low", "high"]].iloc[0].tolist(), [row["median"], row["low"], row["high"]]
        )
        self.assertEqual(frame[["ms", "unit", "params.unit"]].iloc[0].tolist(), [20, "s", "it's é"])

    def test_results_and_samples(self):
        results = self.database.results("ms = 10")
        self.assertEqual((sorted(results.trial), set(results.time)), ([1, 2, 3, 4, 5, 6], {0.01}))
        samples = self.database.samples(metric=["time", "'"])
        self.assertEqual(samples.groupby("ms").value.agg(list).to_dict(), {10: [0.01] * 12, 20: [0.02] * 12})
        self.assertTrue(self.database.samples("ms = 5").empty)

    def test_what_is_missing_is_still_a_column(self):
        self.assertEqual(list(self.database.query("ms = 5").metric), [])
        self.assertEqual(self.database.query("trial = 1").low.dtype, float)

    def test_a_comparison(self):
        (row,) = self.database.compare("ms=10", "ms=20").to_dict("records")
        self.assertEqual((row["ms"], row["base_params.ms"], row["verdict"]), (20, 10, "slower"))
        self.assertAlmostEqual(row["ratio"], 2)

    def test_a_mistake_raises_the_programs_message(self):
        with self.assertRaisesRegex(nightbench.Error, "bacth"):
            self.database.query("bacth = 1")
        with self.assertRaisesRegex(nightbench.Error, "no database"):
            nightbench.open("--none.db").results()

    def test_the_command_starts_without_pandas(self):
        check = "import sys, nightbench._program; sys.exit('pandas' in sys.modules)"
        self.assertEqual(subprocess.call([sys.executable, "-B", "-c", check]), 0)

    def test_the_manuals_example_ends_in_a_plot(self):
        import matplotlib.pyplot

        (code,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        exec(
            re.sub(
                r'"hf:.*?"}', '"random:tiny", "new_tokens": 4, "warmup": 0}, "trials": 1, "reruns": 0', code
            )
        )
        self.assertEqual([list(line.get_xdata()) for line in matplotlib.pyplot.gca().lines], [[1, 2, 4]] * 2)


if __name__ == "__main__":
    unittest.main(buffer=True)
