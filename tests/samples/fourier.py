import numpy as np
import tensorflow as tf

from tests.samples import f32, floats, i32, onnx_op, tf_function, tf_op


def of_complex(name, function, *shapes, dtype=np.float32, **options):
    """`function` of complex tensors, in a model whose own inputs and outputs are real."""

    def build(*parts):
        results = tf.nest.flatten(function(*map(tf.complex, parts[::2], parts[1::2])))
        return [[tf.math.real(z), tf.math.imag(z)] if z.dtype.is_complex else z for z in results]

    parts = [floats(*shapes[index // 2], dtype=dtype, seed=index) for index in range(2 * len(shapes))]
    return tf_function(name, build, *parts, **options)


def complex_floats(*shape):
    return floats(*shape) + 1j * floats(*shape, seed=1)


def moves(z):
    joined = tf.concat([tf.tile(z, [2, 1]), tf.pad(z, [[1, 0], [0, 0]], constant_values=2j)], 0)
    return tf.gather(tf.transpose(joined)[::-1], [0, 0, 2]), tf.unstack(z, 2), tf.zeros_like(z)


def loop(z):
    def step(count, w):
        return count + 1, tf.cond(count > 0, lambda: w * z, lambda: w + 1j)

    return tf.while_loop(lambda count, w: count < 3, step, [0, z])[1]


def spectrogram(x):
    return tf.abs(tf.signal.stft(x, frame_length=12, frame_step=5, fft_length=14))


def casts(z):
    return tf.cast(z, tf.complex128), tf.cast(z, tf.float32), tf.cast(tf.cast(tf.abs(z), tf.int32), tf.complex64)


def hermitian(z):
    return tf.matmul(z, z, adjoint_b=True)


FUNCTIONS = (tf.exp, tf.math.log, tf.sqrt, tf.math.rsqrt, tf.sin, tf.cos, tf.tanh, tf.sigmoid, tf.square, tf.negative)
SIGNAL = tf.signal

SAMPLES = [
    tf_op("Complex", floats(2, 1), floats(3), refuses="onnx"),
    tf_op("FFT", complex_floats(2, 3), refuses="onnx"),
    tf_function("broadcast", lambda a, b: tf.math.real(tf.reduce_sum(tf.complex(a, b))), floats(2, 1), floats(3)),
    tf_function("abs", lambda a, b: tf.math.log(tf.abs(tf.complex(a, b))), f32([3e30, 3e-30, 0]), f32([4e30, 0, 0])),
    tf_function("abs", lambda a, b: tf.abs(tf.complex(a, b)), f32([0, 3]), f32([0, -4]), kinks=True),
    of_complex("parts", lambda z: [tf.abs(z), tf.math.angle(z), tf.math.conj(z)], (5,), gradient=2),
    of_complex("arithmetic", lambda w, z: [w + z, w - z, w * z, w / z, w**z, w * (1 + 2j)], (2, 3), (3,)),
    of_complex("functions", lambda z: [function(z) for function in FUNCTIONS], (6,)),
    of_complex("squared_difference", tf.math.squared_difference, (3,), (3,)),
    of_complex("sinh", tf.sinh, (3,)),
    of_complex("sign", lambda z: tf.raw_ops.Sign(x=z), (4,), gradient=0),
    of_complex("reductions", lambda z: [tf.reduce_sum(z, 0), tf.reduce_mean(z), tf.reduce_prod(z, 1)], (2, 3)),
    of_complex("casts", casts, (4,), gradient=0),
    of_complex("where", lambda w, z: [tf.where(tf.abs(w) > 1.5, w, z), tf.equal(w, z)], (2, 3), (3,)),
    of_complex("moves", moves, (2, 3)),
    of_complex("loop", loop, (3,), gradient=0),
    of_complex("matmul", lambda a, b: tf.matmul(a, b, adjoint_a=True), (2, 3, 2), (2, 3, 4)),
    of_complex("transpose", lambda z: tf.transpose(z, conjugate=True), (2, 3)),
    of_complex("solve", lambda a, b: tf.linalg.solve(a, b, adjoint=True), (3, 3), (3, 2)),
    of_complex("det", tf.linalg.det, (2, 3, 3)),
    of_complex("slogdet", tf.linalg.slogdet, (2, 3, 3), refuses="gradient"),
    of_complex("cholesky", lambda z: tf.linalg.cholesky(hermitian(z)), (3, 4), refuses="gradient"),
    of_complex("qr", tf.linalg.qr, (4, 3), refuses="gradient"),
    of_complex("svd", lambda z: [tf.abs(x) for x in tf.linalg.svd(z)], (3, 2), refuses="onnx gradient"),
    of_complex("eigh", lambda z: [tf.abs(x) for x in tf.linalg.eigh(hermitian(z))], (3, 3), refuses="onnx gradient"),
    of_complex("fft", SIGNAL.fft, (2, 6), gradient=2),
    of_complex("fft", SIGNAL.fft, (0, 6)),
    of_complex("fft", SIGNAL.fft, (2, 0)),
    of_complex("fft", SIGNAL.fft, (1024,)),
    of_complex("ifft", SIGNAL.ifft, (5,), dtype=np.float64),
    of_complex("fft2d", SIGNAL.fft2d, (2, 3, 4)),
    of_complex("ifft3d", SIGNAL.ifft3d, (2, 3, 4)),
    of_complex("irfft", lambda z: [SIGNAL.irfft(z, [length]) for length in (3, 6, 7, 10)], (2, 4)),
    of_complex("irfft2d", lambda z: [SIGNAL.irfft2d(z), SIGNAL.irfft2d(z, [2, 5])], (3, 4)),
    of_complex("rfft", lambda z: [SIGNAL.rfft(tf.abs(z), [length]) for length in (1, 4, 7, 9)], (2, 7)),
    of_complex("rfft", lambda z: SIGNAL.rfft(tf.abs(z)), (2, 2100)),
    of_complex("rfft", lambda z: SIGNAL.rfft(tf.abs(z)), (2, 0)),
    of_complex("Mean", lambda z: tf.reduce_mean(z, 0), (0, 2)),
    of_complex("rfft2d", lambda z: SIGNAL.rfft2d(tf.abs(z), [3, 4]), (2, 4, 5), dtype=np.float64),
    tf_function("rfft", lambda x, length: tf.abs(SIGNAL.rfft(x, length)), floats(2, 7), i32([6])),
    tf_function("spectrogram", spectrogram, floats(2, 30)),
    onnx_op("DFT", floats(2, 5, 3, 2)),
    onnx_op("DFT", floats(2, 5, 3, 1), 8, opset=17, onesided=1),
    onnx_op("DFT", floats(2, 6, 3, 2), np.array(4), np.array(-3), inverse=1),
    onnx_op("DFT", floats(2, 5, 2), inverse=1, onesided=1),
    onnx_op("STFT", floats(2, 20, 1), 3, floats(8)),
    onnx_op("STFT", floats(1, 20, 2), np.array(4), None, 6, onesided=0),
    onnx_op("MelWeightMatrix", np.array(8), 16, 8192, 0.0, 4096.0),
    onnx_op("MelWeightMatrix", 20, 400, 16000, f32(80), f32(7600), gradient=0),
]
