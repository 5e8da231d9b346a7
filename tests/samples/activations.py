import numpy as np

from tests.samples import INF, NAN, f32, floats, onnx_op, tf_op

TENSORFLOW_KINDS = ("Elu", "LeakyRelu", "Relu6", "Selu", "Softplus", "Softsign")
GRADIENT_KINDS = "Elu Inv LeakyRelu Reciprocal Relu Relu6 Rsqrt Selu Sigmoid Softplus Softsign Sqrt Tanh"

SAMPLES = [
    *[tf_op(kind, floats(2, 5, low=-8, high=8), gradient=2) for kind in TENSORFLOW_KINDS],
    *[tf_op(kind, floats(9, low=-8, high=8, dtype=np.float64)) for kind in TENSORFLOW_KINDS],
    *[tf_op(kind, f32([NAN, INF, -INF, 200, -200])) for kind in TENSORFLOW_KINDS],
    *[tf_op(kind, f32([-1, 0, 6, 7]), kinks=True) for kind in TENSORFLOW_KINDS],
    tf_op("LeakyRelu", floats(6), alpha=1.5),
    tf_op("Relu6", np.array([-3, 2, 9], np.int64)),
    *[tf_op(f"{kind}Grad", floats(8), floats(8, low=-3, high=8)) for kind in GRADIENT_KINDS.split()],
    *[
        onnx_op(kind, floats(2, 5, low=-5, high=5), opset=24, gradient=2, **attributes)
        for kind, attributes in [
            ("Celu", {"alpha": 2.0}),
            ("Elu", {"alpha": 0.5}),
            ("Gelu", {}),
            ("Gelu", {"approximate": "tanh"}),
            ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
            ("HardSwish", {}),
            ("LeakyRelu", {}),
            ("Mish", {}),
            ("Selu", {"alpha": 2.0, "gamma": 3.0}),
            ("Shrink", {"lambd": 1.5, "bias": 1.0}),
            ("Swish", {"alpha": 1.7}),
            ("ThresholdedRelu", {}),
        ]
    ],
    onnx_op("PRelu", floats(2, 3, 4), floats(3, 1)),
]
