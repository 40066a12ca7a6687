"""Asks Spark for the values in engine/tests/suite/expressions/spark.jsonl, and writes them back to that file.

    python scripts/spark_values.py

It needs PySpark and Java. The file's first line has the settings, the schema and the rows. Each other line is an
expression with its value for each row. To add one, append a line such as ["i + 1"] and run this script.
"""

import json
import re
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

FIXTURE = Path(__file__).parent.parent / "engine/tests/suite/expressions/spark.jsonl"
FAULT = "FAULT"
LOCAL = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
JSON_OPTIONS = """map('timestampFormat', "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'", 'ignoreNullFields', 'false')"""


class Oracle:
    """Spark evaluates a query on a local table in its driver, which takes milliseconds."""

    def __init__(self, head: dict[str, Any]) -> None:
        self.spark = SparkSession.builder.master("local[1]").config(map=LOCAL | head["settings"]).getOrCreate()
        self.spark.sparkContext.setLogLevel("OFF")
        PySparkLogger.getLogger("SQLQueryContextLogger").disabled = True
        self.all_rows = self.table(head["schema"], head["rows"])
        self.single_rows = [self.table(head["schema"], [row]) for row in head["rows"]]

    def table(self, schema: str, rows: list[Any]) -> Any:
        query = "SELECT inline(from_json(:rows, :type, map('mode', 'FAILFAST')))"
        parsed = self.spark.sql(query, args={"rows": json.dumps(rows), "type": f"array<struct<{schema}>>"})._jdf
        return self.spark._jsparkSession.createDataFrame(parsed.collectAsList(), parsed.schema())

    def evaluate(self, table: Any, expression: str) -> list[Any]:
        column = f"to_json(named_struct('v', {expression}), {JSON_OPTIONS})"
        rows = table.selectExpr(self.spark._jvm.PythonUtils.toSeq([column])).collectAsList()
        # Geosluice writes a time with no fraction, or with three or six digits of one.
        texts = [re.sub(r'(\.000)?000Z"', 'Z"', rows.get(index).getString(0)) for index in range(rows.size())]
        return [json.loads(text)["v"] for text in texts]

    def values(self, expression: str) -> list[Any]:
        """An error fails a whole query, so then each row is asked for alone."""
        try:
            return self.evaluate(self.all_rows, expression)
        except AnalysisException:
            raise
        except (PySparkException, Py4JJavaError):
            return [self.value(row, expression) for row in self.single_rows]

    def value(self, row: Any, expression: str) -> Any:
        try:
            return self.evaluate(row, expression)[0]
        except (PySparkException, Py4JJavaError):
            return FAULT


def main() -> None:
    head, *cases = [json.loads(line) for line in FIXTURE.read_text(encoding="utf-8").splitlines()]
    oracle = Oracle(head)
    head["spark"] = oracle.spark.version
    lines = [head] + [[expression, *oracle.values(expression)] for expression, *_ in cases]
    text = "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines)
    FIXTURE.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
