"""`./run bench`. It fails if a run was invalid; a missed target is only reported."""

import shutil
import sys
import tempfile
from pathlib import Path

import uvloop

from bench.speed import runner
from bench.speed.plan import read_plan
from bench.speed.profiling import find_py_spy
from bench.speed.record import BenchRecord
from bench.speed.report import report


def main() -> None:
    record = BenchRecord(plan := read_plan())
    if plan.profile and not find_py_spy():
        sys.exit("--profile needs py-spy. Run `.venv/bin/uv pip install py-spy`.")
    record.save()  # a path that cannot be written should show now
    folder = Path(tempfile.mkdtemp(prefix="serpherd-bench-"))
    try:
        uvloop.run(runner.run(folder, record))
    finally:
        print(report(record), f"The raw figures are in {plan.json}.", sep="\n\n")
        shutil.rmtree(folder / "stores" / "stores", ignore_errors=True)  # gigabytes; the logs stay
    if plan.chart:
        from bench.speed.chart import draw  # matplotlib is slow to load

        draw(record, Path(plan.chart))
    if record.failures:
        sys.exit(f"The logs are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
