"""What the samples' tolerances cannot see: digits in the tails, distributions, narrow types and old opsets."""

import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx.reference import ReferenceEvaluator
from scipy import special, stats

import graphport
from graphport.mappings.onnx.packed import FORMATS
from tests import judges
from tests.samples import all_samples, floats, ints, onnx_op, tf_function, tf_op
from tests.test_samples import ROUTES, on_numpy, through_onnx


def load(sample):
    source, options = sample.source(False)
    return graphport.load(source, **options)


def run(sample, route, folder):
    (result,) = route(load(sample), sample, folder).values()
    return result


SMALL = np.geomspace(1e-30, 0.99, 40)
FUNCTIONS = {
    "Log1p": (np.log1p, [*SMALL, *-SMALL, 1e30]),
    "Expm1": (np.expm1, [*SMALL, *-SMALL, 50]),
    "Erf": (special.erf, [*SMALL[20:], *np.linspace(-5, 5, 40)]),
    "Erfc": (special.erfc, np.linspace(-3, 8, 60)),
    "Erfinv": (special.erfinv, [*SMALL, *-SMALL, 0.011, 1 - 1e-7]),
    "Atan": (np.arctan, [*SMALL, *-1 / SMALL]),
    "Asin": (np.arcsin, [*SMALL, 1]),
    "Sinh": (np.sinh, [*SMALL, -80]),
    "Asinh": (np.arcsinh, [*SMALL, *-1 / SMALL]),
    "Atanh": (np.arctanh, SMALL),
    "Lgamma": (special.gammaln, [*SMALL, 3.5, -7.25, 1e20]),
    "Digamma": (special.digamma, [*SMALL, 3.5, -7.25, 1e20]),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-11)])
@pytest.mark.parametrize("kind", FUNCTIONS)
def test_exported_functions_keep_their_digits(kind, dtype, tolerance, tmp_path):
    function, points = FUNCTIONS[kind]
    x = np.array(points, dtype)
    np.testing.assert_allclose(run(tf_op(kind, x), through_onnx, tmp_path), function(x.astype(float)), tolerance)


COUNT = np.int32([20000])
DISTRIBUTIONS = {
    "uniform": (tf_op("RandomUniform", COUNT, dtype="float32"), stats.uniform()),
    "normal": (tf_op("RandomStandardNormal", COUNT, dtype="float32"), stats.norm()),
    "truncated": (tf_op("TruncatedNormal", COUNT, dtype="float32"), stats.truncnorm(-2, 2)),
    "integers": (tf_op("RandomUniformInt", COUNT, -3, 4), stats.randint(-3, 4)),
    "gamma": (tf_op("RandomGamma", COUNT, 0.4), stats.gamma(0.4)),
    "seeded gamma": (tf_op("RandomGamma", COUNT, 7.0, seed=1, seed2=2), stats.gamma(7)),
    "rare events": (tf_op("RandomPoissonV2", COUNT, 2.5), stats.poisson(2.5)),
    "frequent events": (tf_op("RandomPoissonV2", COUNT, 30.0), stats.poisson(30)),
    "classes": (tf_op("Multinomial", np.log([[1.0, 2, 1]]), COUNT.reshape(())), stats.binom(2, 0.5)),
    "bernoulli": (onnx_op("Bernoulli", np.full(COUNT, 0.2, np.float32)), stats.bernoulli(0.2)),
    "scaled": (onnx_op("RandomNormal", shape=COUNT.tolist(), mean=3.0, scale=2.0), stats.norm(3, 2)),
    "two draws": (
        tf_function("sum", lambda n: tf.random.normal(n) + tf.random.normal(n), COUNT),
        stats.norm(0, 2**0.5),
    ),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_draws_follow_their_distribution(name, route, tmp_path):
    if (name, route) == ("bernoulli", "onnx"):
        pytest.skip("The node is kept, and ONNX Runtime gives 1 with probability 1 - p, against the standard's text.")
    sample, distribution = DISTRIBUTIONS[name]
    marks = distribution.ppf(np.linspace(0.02, 0.98, 25))
    shares = (run(sample, ROUTES[route], tmp_path).reshape(-1, 1) <= marks).mean(0)
    np.testing.assert_allclose(shares, distribution.cdf(marks), atol=0.025)  # seven standard errors


@pytest.mark.parametrize("route", ROUTES)
def test_shuffle_permutes(route, tmp_path):
    shuffled = run(tf_op("RandomShuffle", np.arange(50.0)), ROUTES[route], tmp_path).tolist()
    assert shuffled != sorted(shuffled) == list(range(50))


@pytest.mark.parametrize("route", ROUTES)
def test_random_crop_cuts_out_a_window(route, tmp_path):
    image = np.arange(60.0).reshape(5, 6, 2)
    graph = judges.graph_def(lambda x: [tf.identity(x, "crop"), tf.constant([2, 3], tf.int64, name="size")], image)
    crop = next(node for node in graph.node if node.name == "crop")
    crop.op = "RandomCrop"  # TensorFlow no longer builds it
    crop.input.append("size")
    model = graphport.load(graph, inputs=["x0:0"], outputs=["crop:0"])
    (window,) = ROUTES[route](model, tf_op("Identity", image), tmp_path).values()
    top, left = divmod(int(window[0, 0, 0]) // 2, 6)
    np.testing.assert_array_equal(window, image[top : top + 2, left : left + 3], strict=True)


@pytest.mark.parametrize("opset", [13, 26])
@pytest.mark.parametrize(
    "name",
    [
        "bitwise.BitwiseXor.2",
        "bitwise.BitwiseOr.1",
        "bitwise.Invert.2",
        "bitwise.Bitcast.2",
        "bitwise.Bitcast.6",
        "numerics.Cumprod.4",
        "random.StatelessRandomUniform.1",
    ],
)
def test_other_opsets(name, opset, tmp_path):
    sample = all_samples()[name]
    load(sample).save(tmp_path / "model.onnx", opset=opset)
    judges.assert_close(
        judges.in_onnxruntime(tmp_path / "model.onnx", sample.feeds()), sample.judge(sample.source(False)[0])
    )


def test_check_numerics_stops_a_run(tmp_path):
    with pytest.raises(graphport.GraphportError, match="loss: a value is infinite or NaN"):
        run(tf_op("CheckNumerics", np.float32([1, np.inf]), message="loss"), on_numpy, tmp_path)


def assert_matches_reference(sample, folder):
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(sample.source(False)[0]).run(None, sample.feeds())
    found = run(sample, on_numpy, folder)
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found.astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", ["FLOAT8E4M3FN", "FLOAT8E5M2FNUZ", "FLOAT4E2M1"])
def test_casts_to_narrow_floats(name, saturate, tmp_path):
    x = np.float32([0.3, -2.5, 470, -1e6, np.inf])
    sample = onnx_op("Cast", x, to=getattr(onnx.TensorProto, name), saturate=saturate, opset=25)
    assert_matches_reference(sample, tmp_path)


@pytest.mark.parametrize("rounding", ["up", "down", "nearest"])
def test_casts_to_powers_of_two(rounding, tmp_path):
    x = np.float32([0.3, 1, 1.25, 1.5, 3, 1e30])
    assert_matches_reference(
        onnx_op("Cast", x, to=onnx.TensorProto.FLOAT8E8M0, round_mode=rounding, opset=25), tmp_path
    )


@pytest.mark.parametrize("name", ["INT2", "UINT4", "FLOAT8E4M3FN"])
def test_quantizing_to_narrow_types(name, tmp_path):
    sample = onnx_op("QuantizeLinear", floats(12), 0.1, output_dtype=getattr(onnx.TensorProto, name), opset=25)
    assert_matches_reference(sample, tmp_path)


@pytest.mark.parametrize("format", FORMATS)
def test_packed_weights(format, tmp_path):
    elements, size, _ = FORMATS[format]
    payload = ints(3 * size, low=0, high=256, dtype=np.uint8)
    assert_matches_reference(
        onnx_op("DequantizePacked", payload, format=format, shape=[3, elements], opset=29), tmp_path
    )
