import numpy as np

from tests.samples import const, floats, ints, tf_op

SIZES = dict(zip("abcdeijkz", (2, 3, 4, 2, 5, 3, 2, 4, 0)))


def operands(equation):
    subscripts = equation.partition("->")[0].split(",")
    return [floats(*map(SIZES.get, subscript), seed=index) for index, subscript in enumerate(subscripts)]


EQUATIONS = (
    "abc,cde->abde", "aecd,abcd->acbe", "acbe,aecd->abcd", "abcd,cde->abe", "abcd,aedi->ecba", "i,i->", "i,j->ji",
    "aij,aj->ai", "j,jk->k", "ii->", "iji->ij", "ij->iji", "abc->ca", ",ij->i", "aiz,azj->aij", "zbc,cde->zbde",
)  # fmt: skip

SAMPLES = [
    *[tf_op("Einsum", operands(equation), equation) for equation in EQUATIONS],
    tf_op("Einsum", [floats(2, 3, 4), const(floats(4, 2, 3))], "abc,cde->abde"),
    tf_op("Einsum", [floats(2, 1, 3, 4), floats(5, 4, 2)], "...ij,...jk->...ik", gradient=2),
    tf_op("Einsum", [floats(3, 2, 1, 4), floats(4, 1, 3)], "i...j,j...->...i"),
    tf_op("Einsum", [ints(2, 3), ints(4, 3)], "ij,kj->ki"),
    tf_op("Einsum", [floats(2, 3, dtype=np.float64), floats(3, dtype=np.float64)], "...i,i->..."),
]
