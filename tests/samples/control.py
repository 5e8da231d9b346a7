import tensorflow as tf

from tests.samples import f32, floats, i32, tf_function

v1, raw = tf.compat.v1, tf.raw_ops


def with_switches(function):
    """The same code, built from Switch, Merge, frames and TensorArrays."""

    def build(*inputs):
        v1.disable_control_flow_v2()
        try:
            return function(*inputs)
        finally:
            v1.enable_control_flow_v2()

    return build


def both_ways(name, function, *inputs, **options):
    return [
        tf_function(name, function, *inputs, **options),
        tf_function(f"{name}V1", with_switches(function), *inputs, **options),
    ]


def growing(x, count):
    def step(i, rows):
        return i + 1, tf.concat([rows, rows[-1:] * x], 0)

    return tf.while_loop(
        lambda i, _: i < count, step, [0, x[None]], [tf.TensorShape([]), tf.TensorShape([None, None])]
    )[1]


def nested(x, count):
    """A branch in a loop in a branch in a loop."""

    def inner(i, y):
        return i + 2, tf.cond(i > 1, lambda: tf.sin(y) * x, lambda: y + x)

    def outer(i, y):
        return i - 1, tf.cond(i > 1, lambda: tf.while_loop(lambda j, _: j <= i, inner, [0, y])[1], lambda: y * y)

    return tf.while_loop(lambda i, _: i > 0, outer, [count, x])


def until_large(x):
    """Only the data ends it, and it collects what it passes."""

    def step(i, y, seen):
        return i + 1, y * 1.7 + x * x, seen.write(i, y)

    seen = tf.TensorArray(x.dtype, 0, dynamic_size=True)
    count, y, seen = tf.while_loop(lambda i, y, _: (i < 20) & (tf.reduce_sum(y) < 30), step, [0, x * x, seen])
    return count, y, seen.stack()


def branch_gradient(x):
    """The branches hand their inner tensors to the gradient in optionals."""
    y = tf.cond(x[0] > 0, lambda: tf.sin(x * x) * tf.gather(x, tf.argmax(x)), lambda: tf.tanh(x[1:] * 2))
    return tf.gradients(y, x)


def looped_branch_gradient(x):
    def step(i, y):
        return i + 1, tf.cond(i > 0, lambda: tf.sin(y * y), lambda: tf.tanh(y * 2))

    return tf.gradients(tf.while_loop(lambda i, _: i < 3, step, [0, x])[1], x)


def scan_gradient(x):
    return tf.gradients(tf.scan(lambda total, row: tf.sin(total) * row, x), x)


def written_at(where):
    def function(x):
        def step(i, items):
            return i + 1, items.write(where(i), x[i] * x[0])

        items = tf.TensorArray(x.dtype, 7, element_shape=[2])
        return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, items])[1].stack()

    return function


def reads_its_list(x):
    def step(i, items):
        return i + 1, items.write(i, tf.sin(items.read(i - 1)) * items.read(i - 2))

    items = tf.TensorArray(x.dtype, 5, clear_after_read=False).write(0, x).write(1, x + 1)
    return tf.while_loop(lambda i, _: i < 5, step, [2, items])[1].stack()


def ragged_rows(x):
    def step(i, items):
        return i + 1, items.write(i, x[:i] * x[i])

    items = tf.TensorArray(x.dtype, 3, infer_shape=False)
    return tf.while_loop(lambda i, _: i < 3, step, [0, items])[1].concat()


def shared_predicate(p, x):
    first, second = tf.cond(p > 0, lambda: (x * x, x + 1), lambda: (-x, x))
    return tf.cond(p > 0, lambda: tf.cond(p > 0, lambda: first * second, lambda: x), lambda: second)


def hand_wired(p, q, x):
    off, on = raw.Switch(data=x, pred=p > 0)
    low, high = raw.Switch(data=on * x, pred=q > 0)
    return raw.Merge(inputs=[high + 1, tf.sin(off), low * 3])


def guarded_read(x, index):
    """Neither an untaken branch nor a loop of no steps may read out of range."""
    loop = tf.while_loop(lambda i, _: i < 3 - index, lambda i, y: (i + 1, y + x[index]), [0, x[0]])[1]
    return loop, tf.cond(index < 3, lambda: x[index], lambda: x[0])


def cases(i, x):
    return tf.switch_case(i, [lambda: x, lambda: -x, lambda: x * x])


X = floats(3, 2)
SAMPLES = [
    *[
        sample
        for p in (1, -1)
        for sample in both_ways("If", lambda p, x: tf.cond(p > 0, lambda: x * x, lambda: x[:1]), f32(p), X, gradient=2)
    ],
    *[tf_function("Case", cases, i32(i), floats(2)) for i in (-1, 0, 1, 7)],
    *[sample for count in (0, 3) for sample in both_ways("While", growing, floats(2), i32(count), gradient=2)],
    *both_ways("Nested", nested, floats(2), i32(3), gradient=2),
    *both_ways("Until", until_large, floats(2)),
    *both_ways("Map", lambda x: tf.map_fn(lambda row: tf.sin(row) * x[0], x), X, gradient=2),
    *both_ways("Scan", lambda x: tf.scan(lambda total, row: tf.tanh(total) * row, x, reverse=True), X),
    *both_ways("Fold", lambda x: tf.foldl(lambda total, row: total * row, x), X),
    *both_ways("Written", written_at(lambda i: i), X),
    *both_ways("Written", written_at(lambda i: 5 - 2 * i), X),
    tf_function("Written", written_at(lambda i: i // 2), X),
    *both_ways("ReadsItsList", reads_its_list, floats(2)),
    *both_ways("RaggedRows", ragged_rows, X),
    *both_ways("GuardedRead", guarded_read, X, i32(9)),
    *[tf_function("Switch", with_switches(shared_predicate), f32(p), X) for p in (1, -1)],
    *[tf_function("Merge", hand_wired, f32(p), f32(q), X) for p, q in ((1, 1), (1, -1), (-1, 1))],
    tf_function("Merge", lambda x: hand_wired(tf.constant(1.0), tf.constant(-1.0), x), X),
    tf_function("Switch", lambda p, x: raw.Switch(data=x, pred=p > 0)[1] * x, i32(1), X),
    *[tf_function("Optional", branch_gradient, f32([first, 1.5, -1])) for first in (0.5, -0.5)],
    tf_function("Optional", looped_branch_gradient, floats(3)),
    tf_function("ToBool", lambda x: [raw.ToBool(input=x[0]), raw.ToBool(input=x)], f32([0, 2])),
    tf_function("ScanGradient", scan_gradient, X, refuses="open"),
    tf_function("PartitionedCall", tf.function(lambda x: tf.split(x, 2)[1] * 2), floats(4)),
]
