"""Convert a 5 GB SavedModel to ONNX and back, watching the memory that no file backs.

    python checks/huge_model.py FOLDER

Needs Linux, TensorFlow, 16 GB on the disk of FOLDER, and about 16 GB of memory for the runtimes that `verify` uses.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

MOST_MEMORY = 1e9  # bytes


def save_model(folder):
    """A kernel of 1.2 GB that must be transposed and scaled, three of 0.15 GB, and matrices of 1.1 GB."""
    import numpy as np
    import tensorflow as tf

    random = np.random.default_rng(0)

    def weight(*shape):
        noise = random.standard_normal(1_000_003, np.float32) * np.float32((2 / np.prod(shape[:-1])) ** 0.5)
        return tf.Variable(np.resize(noise, shape))

    model = tf.Module()
    model.kernels = [*[weight(3, 3, 2048, 2048) for _ in range(3)], weight(3, 3, 2048, 16384)]
    model.gain = tf.Variable(random.uniform(0.5, 1.5, 16384).astype(np.float32))
    model.matrices = [weight(16384, 17000), weight(17000, 16384), weight(16384, 17000)]

    @tf.function(input_signature=[tf.TensorSpec([1, 3, 3, 2048], name="image")])
    def serve(x):
        for kernel in model.kernels[:-1]:
            x = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME"))
        x = tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(x, model.kernels[-1], 1, "VALID") * model.gain), [1, 2])
        for matrix in model.matrices:
            x = tf.tanh(x @ matrix)
        return {"features": x}

    tf.saved_model.save(model, folder, serve)


def graphport(*arguments):
    """Run a command; returns the peak of its RssAnon in bytes."""
    start, peak = time.monotonic(), 0
    with subprocess.Popen([sys.executable, "-m", "graphport", *map(str, arguments)]) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) * 1024 if found else 0)
            time.sleep(0.02)
    print(
        f"== {arguments[0]} to {arguments[2].name}: {time.monotonic() - start:.0f} s, {peak / 1e6:.0f} MB", flush=True
    )
    assert process.returncode == 0
    return peak


def check(folder):
    saved, model, data, back = (folder / name for name in ("saved", "m.onnx", "m.onnx.data", "back"))
    maker = get_context("spawn").Process(target=save_model, args=(str(saved),))
    maker.start()
    maker.join()
    peaks = [graphport("convert", saved, model)]
    first = data.stat()
    peaks.append(graphport("convert", saved, model))
    assert data.stat().st_size == first.st_size > 5e9 and data.stat().st_ino != first.st_ino
    assert sorted(folder.iterdir()) == [model, data, saved]
    peaks.append(graphport("convert", model, back))
    graphport("verify", saved, model)
    shutil.rmtree(saved)
    graphport("verify", model, back)
    assert max(peaks) < MOST_MEMORY, peaks


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
        check(Path(name))
    print("All is well.")
