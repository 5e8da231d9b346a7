"""Time graphport beside its peers, and print the figures as Markdown.

    python benchmarks/run.py [SECTION ...] [--work FOLDER] [--models NAME ...]

Run it with the `dev` extra, on an idle machine. It builds the models, installs this checkout into one virtual
environment and the peers into another, and keeps all of that, with the results, in the work folder.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import calls
import chart
import limit
import processes
from models import HELD_OUT, MODELS

ROOT = Path(__file__).parents[1]
PEERS = ["tf2onnx==1.17.0", "tensorflow-cpu", "onnxruntime", "onnxslim", "openvino", "ml_dtypes!=0.7.0"]
SECTIONS = {
    "conversion": processes.conversion,
    "inference": calls.inference,
    "limit": limit.limit,
    "attention": calls.attention,
    "scaling": processes.scaling,
    "commands": processes.commands,
    "api": calls.api,
    "gradients": calls.gradients,
    "tensorflow": calls.back_in_tensorflow,
}


class Bench:
    def __init__(self, work, names):
        self.work, self.names = work, names
        self.graphport = self._install("graphport", "--force-reinstall", "--no-deps", ROOT, first=[ROOT]) / "graphport"
        self.peers = self._install("peers", first=PEERS)
        subprocess.run([sys.executable, ROOT / "benchmarks" / "models.py", work / "models", *names], check=True)
        (work / "out").mkdir(exist_ok=True)

    def _install(self, name, *each_time, first):
        folder = self.work / name / "bin"
        is_new = not folder.exists()
        if is_new:
            subprocess.run([sys.executable, "-m", "venv", folder.parent], check=True)
        if arguments := first if is_new else each_time:
            subprocess.run([folder / "python", "-m", "pip", "install", "-q", *arguments], check=True)
        return folder

    def model(self, name, file="frozen.pb"):
        return self.work / "models" / name / file

    def out(self, file):
        return self.work / "out" / file

    def onnx(self, name):
        """The model as graphport converts it."""
        subprocess.run([self.graphport, "convert", "-q", self.model(name), self.out(f"{name}.onnx")], check=True)
        return self.out(f"{name}.onnx")

    def record(self, section, figures):
        self.out(f"{section}.json").write_text(json.dumps(figures, indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--work", type=Path, default=ROOT / "benchmarks" / "work")
    parser.add_argument("--models", nargs="+", default=[*MODELS, *HELD_OUT], choices=[*MODELS, *HELD_OUT])
    arguments = parser.parse_args()
    bench = Bench(arguments.work.resolve(), arguments.models)
    for section in arguments.sections or SECTIONS:
        print(f"\n## {section}\n\n{SECTIONS[section](bench)}", flush=True)
    if all(bench.out(f"{section}.json").exists() for section in ("conversion", "inference")):
        figures = [json.loads(bench.out(f"{section}.json").read_text()) for section in ("conversion", "inference")]
        bench.out("performance.svg").write_text(chart.draw(*figures))


if __name__ == "__main__":
    main()
