import tensorflow as tf

from tests.samples import f32, floats, i32, tf_function


def growing(x, count):
    def step(i, rows):
        return i + 1, tf.concat([rows, rows[-1:] * x], 0)

    return tf.while_loop(
        lambda i, _: i < count, step, [0, x[None]], [tf.TensorShape([]), tf.TensorShape([None, None])]
    )[1]


SAMPLES = [
    *[
        tf_function("If", lambda p, x: tf.cond(p > 0, lambda: x * x, lambda: x[:1]), f32(p), floats(3), gradient=0)
        for p in (1, -1)
    ],
    *[
        tf_function(
            "Case",
            lambda i, x: tf.switch_case(i, [lambda: x, lambda: -x, lambda: x * x]),
            i32(i),
            floats(2),
            gradient=0,
        )
        for i in (-1, 0, 1, 7)
    ],
    *[tf_function("While", growing, floats(2), i32(count), gradient=0) for count in (0, 3)],
    tf_function("PartitionedCall", tf.function(lambda x: tf.split(x, 2)[1] * 2), floats(4)),
]
