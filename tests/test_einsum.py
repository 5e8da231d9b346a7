"""What the samples cannot show of Einsum: random equations, the cost of its expansion, and XLA's product."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2

import graphport
from graphport import GraphportError
from graphport.ir import FLOAT32, Graph, TensorType, constant, trace
from graphport.ops.einsum import Einsum
from tests import judges
from tests.samples import floats, ints


def test_random_equations_agree_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        sizes = dict(zip("abcdE", rng.integers(1, 4, 5)))
        subscripts = ["".join(rng.choice(list(sizes), rng.integers(0, 5))) for _ in range(rng.integers(1, 5))]
        shapes = [[*rng.choice([1, 2], rng.integers(0, 3)), *map(sizes.get, labels)] for labels in subscripts]
        equation = ",".join(f"...{labels}" for labels in subscripts)
        if rng.random() < 0.8:
            kept = [label for label in sorted(set("".join(subscripts))) if rng.random() < 0.6]
            equation += "->" + "".join(rng.permutation([*kept, "..."]))
        arrays = [np.asarray(rng.normal(size=shape)) for shape in shapes]
        with Graph():
            result = Einsum(equation=equation)(*map(constant, arrays))
        judges.assert_close(result.constant, np.asarray(np.einsum(equation, *arrays)))


@pytest.mark.parametrize(
    ("equation", "shapes", "has_weight", "transposes", "reshapes"),
    [
        ("abc,cde->abde", [(2, 3, 4), (4, 5, 6)], True, 0, 1),
        ("abcd,cde->abe", [(2, 3, 4, 5), (4, 5, 6)], True, 0, 1),
        ("abc,dc->abd", [(2, 3, 4), (5, 4)], True, 0, 0),
        ("aecd,abcd->acbe", [(2, 6, 4, 5), (2, 3, 4, 5)], False, 2, 0),
        ("acbe,aecd->abcd", [(2, 4, 3, 6), (2, 6, 4, 5)], False, 2, 0),
        ("bjk,bij->bik", [(2, 3, 4), (2, 5, 3)], False, 0, 0),
    ],
)
def test_the_expansion_moves_little_data(equation, shapes, has_weight, transposes, reshapes):
    def expand(a, b):
        return Einsum(equation=equation).expand(a, constant(floats(*shapes[1])) if has_weight else b)

    graph = trace(expand, [TensorType(FLOAT32, shape) for shape in shapes])
    assert Counter(node.op.name for node in graph.nodes) == Counter(mat_mul=1, transpose=transposes, reshape=reshapes)


@pytest.mark.parametrize("equation", ["ij,jk->ik", "ijk->i", "ij->k", "i.j->i", "ii->i"])
def test_an_equation_that_does_not_fit_is_an_error(equation):
    with Graph(), pytest.raises(GraphportError):
        Einsum(equation=equation)(constant(floats(2, 3)))


@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        (floats(3, 2, 4, 5), floats(4, 6, 2), tf.float32),
        (ints(3, 2, 4, 5, low=-99, high=99, dtype=np.int8), ints(4, 6, 2, dtype=np.int8), tf.int32),
    ],
)
def test_xla_dot(a, b, dtype):
    numbers = xla_data_pb2.DotDimensionNumbers(
        lhs_contracting_dimensions=[2],
        rhs_contracting_dimensions=[0],
        lhs_batch_dimensions=[1],
        rhs_batch_dimensions=[2],
    )

    def product(a, b):
        return xla.dot_general(a, b, numbers, preferred_element_type=dtype, use_v2=True)

    model = graphport.load(judges.graph_def(product, a, b), outputs=["y0"])
    expected = tf.function(product, jit_compile=True)(a, b).numpy()
    judges.assert_close(model.run(judges.feeds_of([a, b]), engine="numpy")["y0:0"], expected)
