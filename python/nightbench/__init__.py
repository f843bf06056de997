"""nightbench's results as pandas frames. Every figure is the program's own; see docs/python.md."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._program import Error, rows_of

if TYPE_CHECKING:
    import pandas

__all__ = ["Database", "Error", "open", "run"]

Filename = str | os.PathLike[str]
_ALSO_COLUMNS = "engine", "model", "device", "precision"  # parameters that the results view repeats
_POINT_COLUMNS = "metric", "unit", "median", "low", "high", "trials"
_IDS_AT_ONCE = 2000  # within the system's limit on one argument


def _frame(rows: list[dict[str, Any]], columns: Sequence[str] = ()) -> pandas.DataFrame:
    """With a column for each parameter: NAME, or params.NAME if another column has that name.

    `columns` are those of a frame with no rows."""
    import pandas  # The command starts through this module, and must not wait for pandas.

    def spread(row: dict[str, Any]) -> dict[str, Any]:
        params, base = row.pop("params", None) or {}, row.pop("base_params", None) or {}
        own = {
            f"params.{name}" if name in row and name not in _ALSO_COLUMNS else name: value
            for name, value in params.items()
        }
        return own | row | {f"base_params.{name}": value for name, value in base.items()}

    frame = pandas.DataFrame([spread(row) for row in rows], columns=None if rows else list(columns))
    return frame.astype({name: float for name in frame if rows and frame[name].isna().all()})


def _repeated(option: str, values: str | Sequence[str]) -> list[str]:
    return [f"{option}={value}" for value in ([values] if isinstance(values, str) else values)]


class Database:
    """Results, here or on the coordinator that you are logged in to. Each call reads them afresh."""

    def __init__(self, path: Filename | None = None) -> None:
        self._options = [] if path is None else [f"--db={Path(path).expanduser()}"]

    def _rows(self, command: str, operands: Sequence[str], *options: str) -> list[dict[str, Any]]:
        return rows_of([command, *self._options, *options], operands)

    def query(self, filter: str = "", metric: str | Sequence[str] = ()) -> pandas.DataFrame:
        """A row for each point and metric, with `median`, `low` and `high`."""
        return _frame(self._rows("query", [filter], *_repeated("--metric", metric)), _POINT_COLUMNS)

    def results(self, filter: str = "") -> pandas.DataFrame:
        """A row for each result, with a column for each metric's median."""
        rows = self._rows("query", [filter], "--results")
        return _frame([row | row.pop("metrics") for row in rows], ("result_id", "status", "trial"))

    def samples(self, filter: str = "", metric: str | Sequence[str] = ()) -> pandas.DataFrame:
        """A row for each sample, warm-ups included, with its result's status and parameters."""
        results = {row["result_id"]: row for row in self._rows("query", [filter], "--results")}
        metrics = [metric] if isinstance(metric, str) else metric
        wanted = f" AND metric IN ({_literals(metrics)})" if metrics else ""
        rows, ids = [], list(results)
        for first in range(0, len(ids), _IDS_AT_ONCE):
            some = _literals(ids[first : first + _IDS_AT_ONCE])
            for sample in self._rows("sql", [f"SELECT * FROM samples WHERE result_id IN ({some}){wanted}"]):
                result = results[sample["result_id"]]
                known = {
                    name: result[name] for name in ("sweep_id", "trial", "status", "hardware_class", "params")
                }
                rows.append(sample | known | {"warmup": bool(sample["warmup"])})
        return _frame(rows, ("result_id", "metric", "position", "value", "warmup", "status"))

    def compare(self, base: str, candidate: str, metric: str | Sequence[str] = ()) -> pandas.DataFrame:
        """A row for each pair of points and metric, with `ratio`, `low`, `high` and `verdict`."""
        return _frame(
            self._rows("compare", [base, candidate], *_repeated("--metric", metric)),
            ("metric", "verdict", "ratio", "low", "high"),
        )

    def sql(self, query: str) -> pandas.DataFrame:
        """One read-only statement over the views."""
        import pandas

        return pandas.DataFrame(self._rows("sql", [query]))


def _literals(texts: Sequence[str]) -> str:
    return ",".join("'" + text.replace("'", "''") + "'" for text in texts)


def _plain(value: Any) -> Any:
    """What JSON lacks: paths, NumPy's numbers and arrays, ranges and the like."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else list(value)


def open(path: Filename | None = None) -> Database:
    """By default, the database that the command would use."""
    return Database(path)


def run(sweep: Filename | Mapping[str, Any], db: Filename | None = None) -> pandas.DataFrame:
    """Runs a sweep file, or a mapping with the same keys, and returns its points as Database.query() does."""
    options = ["run", *Database(db)._options]
    if not isinstance(sweep, Mapping):
        return _frame(rows_of(options, [str(Path(sweep).expanduser())], shows_progress=True))
    text = json.dumps({"name": "sweep", **sweep}, default=_plain, ensure_ascii=False, indent=1)
    return _frame(rows_of(options, ["/dev/stdin"], text, shows_progress=True))
