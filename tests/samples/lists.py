import numpy as np
import tensorflow as tf

from tests.samples import floats, i32, ints, strings, tf_function

raw, X = tf.raw_ops, floats(3, 2)


def listed(x):
    return raw.TensorListFromTensor(tensor=x, element_shape=-1)


def reserved(count, shape=-1):
    return raw.TensorListReserve(element_shape=shape, num_elements=count, element_dtype=tf.float32)


def stacked(items, dtype=tf.float32, shape=-1):
    return raw.TensorListStack(input_handle=items, element_shape=shape, element_dtype=dtype)


def item(items, index, dtype=tf.float32):
    return raw.TensorListGetItem(input_handle=items, index=index, element_shape=-1, element_dtype=dtype)


def written(items, index, x, **options):
    return raw.TensorListSetItem(input_handle=items, index=index, item=x, **options)


def push_and_pop(x):
    items = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=x.dtype)
    for part in (x, x[:1], x * x):
        items = raw.TensorListPushBack(input_handle=items, tensor=part)
    items, last = raw.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=x.dtype)
    return last, raw.TensorListLength(input_handle=items), item(items, 1)


def joined(items, shape=-1, leading=()):
    leading = tf.constant(leading, tf.int64)
    return raw.TensorListConcatV2(
        input_handle=items, element_shape=shape, leading_dims=leading, element_dtype=tf.float32
    )


def split(x, sizes):
    return raw.TensorListSplit(tensor=x, element_shape=-1, lengths=tf.cast(sizes, tf.int64))


def scattered(x, indices, count):
    return stacked(raw.TensorListScatterV2(tensor=x, indices=indices, element_shape=-1, num_elements=count))


def gathered(x, indices):
    return raw.TensorListGather(input_handle=listed(x), indices=indices, element_shape=[2], element_dtype=x.dtype)


def array(count, shape=None, grows=False):
    return raw.TensorArrayV3(size=count, dtype=tf.float32, element_shape=shape, dynamic_size=grows)


def array_written(x, index):
    handle, flow = array(1, grows=True)
    flow = raw.TensorArrayWriteV3(handle=handle, index=index, value=x, flow_in=flow)
    size = raw.TensorArraySizeV3(handle=handle, flow_in=flow)
    return size, raw.TensorArrayReadV3(handle=handle, index=index, flow_in=flow, dtype=x.dtype)


def array_scattered(x, indices):
    handle, flow = array(4, [2])
    flow = raw.TensorArrayScatterV3(handle=handle, indices=indices, value=x, flow_in=flow)
    return raw.TensorArrayGatherV3(handle=handle, indices=[3, 1, 0], flow_in=flow, dtype=x.dtype)


def array_split(x):
    handle, flow = array(3)
    flow = raw.TensorArraySplitV3(handle=handle, value=x, lengths=tf.constant([2, 0, 1], tf.int64), flow_in=flow)
    return raw.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=x.dtype)


SAMPLES = [
    *[
        tf_function("TensorListGetItem", lambda x, i: item(listed(x), i, x.dtype), x, i32(1))
        for x in (X, floats(2), ints(2, 2, dtype=np.int8), strings(["a", "b"]))
    ],
    tf_function("TensorListGetItem", lambda x, i: item(written(reserved(3), 2, x), i), X, i32(0)),
    tf_function("TensorListSetItem", lambda x, i: stacked(written(listed(x), i, x[0] * x[1])), X, i32(2)),
    tf_function(
        "TensorListSetItem", lambda x: stacked(written(reserved(1), 2, x, resize_if_index_out_of_bounds=True)), X
    ),
    *[
        tf_function("TensorListReserve", lambda x, n, s=shape: stacked(written(reserved(n, s), 1, x)), X, i32(3))
        for shape in (-1, [-1, 2], [3, 2])
    ],
    tf_function("TensorListStack", lambda n: stacked(reserved(n), shape=[2, 1]), i32(0)),
    tf_function("TensorListStack", lambda n: stacked(reserved(n), shape=[2, 1]), i32(2)),
    tf_function("TensorListPopBack", push_and_pop, X),
    *[
        tf_function(
            "TensorListResize", lambda x, n: stacked(raw.TensorListResize(input_handle=listed(x), size=n)), X, i32(n)
        )
        for n in (2, 5)
    ],
    *[tf_function("TensorListScatterV2", scattered, X, i32([3, 0, 1]), i32(count)) for count in (-1, 6)],
    *[tf_function("TensorListGather", gathered, X, i32(indices)) for indices in ([2, 0, 2], [])],
    tf_function("TensorListSplit", lambda x, sizes: joined(split(x, sizes)), X, i32([1, 0, 2])),
    tf_function("TensorListConcatV2", lambda x: joined(written(reserved(2), 0, x), [-1, 2], [3, 4]), X, refuses="tf"),
    tf_function("TensorListConcatV2", lambda n: joined(reserved(n), [-1, 2]), i32(0)),
    tf_function("TensorArrayWriteV3", array_written, X, i32(2)),
    tf_function("TensorArrayScatterV3", array_scattered, X, i32([3, 0, 2])),
    tf_function("TensorArraySplitV3", array_split, X),
]
