"""Feed mutated models to the readers, the passes and the exporters. Needs Linux.

    nice python -m checks.fuzz [--count 100000] [--first 0] [--debug]

An input passes if it converts or raises GraphportError, within a cap on time and memory. Each has a number that
seeds it, so `--first NUMBER --count 1 --debug` shows one fault again.
"""

import argparse
import gc
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache, partial
from pathlib import Path
from random import Random

import onnx
from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor as Field

import graphport
from fixtures.small_models import write_small_models
from graphport.errors import DEFECTS
from graphport.formats.checkpoint import table_entries
from graphport.formats.checkpoint_writer import write_index
from graphport.formats.tensorflow_encoding import encode_attribute
from graphport.formats.tensorflow_schema import message, op_defs
from graphport.mappings.tensorflow import table

SECONDS, MEMORY, FILE_SIZE = 5, 1 << 30, 1 << 26  # of one input
NUMBERS = [0, 0, 1, 1, 2, 3, 4, 7, 9, 20, -1, -1, -2, -9, 255, 1 << 16, 2**31 - 1, -(2**31), 1 << 40, 2**63 - 1]
FLOATS = [0.0, -1.0, 0.5, 1e-30, 1e9, 1e30, float("inf"), float("nan")]
TARGETS = ["out.onnx", "out.onnx", "out.onnx", "out.pb", "out.pb", "out"]


class Hang(BaseException):
    pass


def mutate_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 5])):
        start, length = random.randrange(len(data) + 1), random.choice([1, 1, 2, 8, 40])
        other = random.randrange(len(data) + 1)
        begin, end, new = random.choice(
            [
                (start, start + 1, bytes(byte ^ 1 << random.randrange(8) for byte in data[start : start + 1])),
                (start, start + 1, random.choice([b"\0", b"\1", b"\x7f", b"\x80", b"\xff"])),
                (start, start + length, random.randbytes(length)),
                (start, start + length, data[other : other + length]),
                (start, start, data[other : other + length]),
                (start, start + length, b""),
                (start, len(data), b""),
            ]
        )
        data[begin:end] = new
    return bytes(data)


def fields_in(proto):
    """Every field that is set, at any depth, with the message that holds it."""
    for field, content in proto.ListFields():
        yield proto, field
        if field.message_type and field.message_type.GetOptions().map_entry:
            content = [content[key] for key in sorted(content)]
        elif not field.is_repeated:
            content = [content]
        for inner in content if field.message_type else ():
            yield from fields_in(inner) if hasattr(inner, "ListFields") else ()


@cache
def onnx_schemas():
    """Those of the standard ops at the small models' opset."""
    names = sorted({schema.name for schema in onnx.defs.get_all_schemas()})
    return [onnx.defs.get_schema(name, 18) for name in names if onnx.defs.has(name, 18)]


@cache
def op_names(field_name):
    if field_name == "op":
        return sorted(kind for kind in table.load().readers if kind in op_defs())
    return [schema.name for schema in onnx_schemas()]


def other_value(field, peers, random):
    """`peers` are what the same field holds elsewhere in the model."""
    if field.name in ("op", "op_type"):
        return random.choice(op_names(field.name))
    if field.enum_type:
        return random.choice(field.enum_type.values[:34]).number
    if field.type == Field.TYPE_STRING:
        return random.choice(peers) + random.choice(["", "", "", "", ":1", ":9", "/é"]) if random.randrange(9) else ""
    if field.type == Field.TYPE_BYTES:
        data = random.choice(peers)
        number = random.choice(NUMBERS).to_bytes(8, "little", signed=True)
        return random.choice([mutate_bytes(data, random), (number + data[8:])[: len(data)]])
    return random.choice(FLOATS if field.type in (Field.TYPE_FLOAT, Field.TYPE_DOUBLE) else NUMBERS)


def refit_tensorflow(node, random):
    """Give a node the inputs and attributes that its new op needs, so that it gets as far as the mapping."""
    definition, inputs = op_defs()[node.op], list(node.input) or ["x"]
    node.input[:] = [random.choice(inputs) for _ in definition.input_arg]
    lengths = {argument.number_attr for argument in definition.input_arg}
    for attribute in definition.attr:
        if attribute.name not in node.attr and not attribute.HasField("default_value"):
            kind = attribute.type.removeprefix("list(").removesuffix(")")
            choices = {"int": NUMBERS, "float": FLOATS, "type": [1, 1, 1, 3, 9], "shape": [[2]], "bool": [True]}
            settings = choices.get(kind, attribute.allowed_values.list.s or [b"a"])
            if attribute.name in lengths or kind in ("func", "tensor"):
                node.attr[attribute.name].i = 1
            else:
                items = random.choices(settings, k=1 if kind == "type" else random.choice([1, 2, 4]))
                encode_attribute(
                    attribute.type, items[0] if kind == attribute.type else items, node.attr[attribute.name]
                )


def refit_onnx(node, random):
    schema, inputs = onnx.defs.get_schema(node.op_type, 18), list(node.input) or ["x"]
    node.input[:] = random.choices(inputs, k=random.randint(schema.min_input, min(schema.max_input, 9)))
    del node.attribute[:]
    for name, attribute in sorted(schema.attributes.items()):
        number = random.choice(NUMBERS)
        settings = {"INT": number, "INTS": [number, random.choice(NUMBERS)], "FLOAT": random.choice(FLOATS)}
        if attribute.type.name in settings and (attribute.required or random.randrange(3) == 0):
            node.attribute.append(onnx.helper.make_attribute(name, settings[attribute.type.name]))


def mutate_message(proto, random):
    """Change, drop or repeat one field or item. An op's name is a favourite, so that every mapping is reached."""
    places = list(fields_in(proto))
    if random.randrange(4) == 0:
        places = [place for place in places if place[1].name in ("op", "op_type")] or places
    if not places:
        return
    holder, field = random.choice(places)
    content = getattr(holder, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        del content[random.choice(sorted(content))]
    elif field.is_repeated and (field.message_type or random.randrange(3) == 0):
        index = random.randrange(len(content))
        content.append(content[index]) if random.randrange(2) else content.pop(index)
    elif field.message_type or random.randrange(12) == 0:
        holder.ClearField(field.name)
    else:
        peers = [getattr(other, field.name) for other, same in places if same == field]
        value = other_value(field, [x for peer in peers for x in peer] if field.is_repeated else peers, random)
        try:
            if field.is_repeated:
                content[random.randrange(len(content))] = value
            else:
                setattr(holder, field.name, value)
        except (ValueError, TypeError):  # the field cannot hold it
            holder.ClearField(field.name)
        if field.name in ("op", "op_type") and hasattr(holder, "input") and random.randrange(4):
            (refit_tensorflow if field.name == "op" else refit_onnx)(holder, random)


def mutated(data, message_class, random, is_text=False):
    if message_class is None or random.randrange(3) == 0:
        return mutate_bytes(data, random)
    proto = text_format.Parse(data, message_class()) if is_text else message_class.FromString(data)
    for _ in range(random.choice([1, 1, 2, 3])):
        mutate_message(proto, random)
    return proto.SerializeToString(deterministic=True)


def mutate_file(path, data, random):
    if path.suffix == ".index" and random.randrange(4):  # with right checksums, or little would get past them
        entries = {key: bytes(entry) for key, entry in table_entries(memoryview(data))}
        key = random.choice(sorted(entries))
        entries[key] = mutated(entries[key], message("BundleEntryProto" if key else "BundleHeaderProto"), random)
        return write_index(path, entries)
    kinds = {".onnx": onnx.ModelProto, ".pb": message("GraphDef"), ".pbtxt": message("GraphDef")}
    kind = message("SavedModel") if path.name == "saved_model.pb" else kinds.get(path.suffix)
    path.write_bytes(mutated(data, kind, random, path.suffix == ".pbtxt"))


def outcome(convert):
    """A word for what happened, and the error if it is a fault."""
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        convert()
        return "converted", None
    except graphport.GraphportError as error:
        cause = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, MemoryError | OSError) and not isinstance(cause, FileNotFoundError):
            return "FAULT", cause
        is_late = isinstance(cause, DEFECTS) and "please report" in str(error)
        return "refused after an op failed on it" if is_late else "refused", None
    except (Exception, Hang) as error:
        return "FAULT", error
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def set_caps():
    def hang(*_):
        raise Hang

    signal.signal(signal.SIGPROF, hang)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE,) * 2)


def fuzz(folder, numbers, debug=False):
    """Returns the number of faults."""
    write_small_models(folder)
    files = {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}
    paths = [*files, *[path for path in files if path.suffix in (".index", ".pbtxt")]]
    set_caps()
    gc.freeze()
    counts, places = Counter(), set()
    for number in numbers:
        random = Random(number)
        path = random.choice(paths)
        mutate_file(path, files[path], random)
        source = folder / path.relative_to(folder).parts[0].removesuffix(".data")
        word, error = outcome(partial(graphport.convert, source, folder / random.choice(TARGETS)))
        path.write_bytes(files[path])
        counts[word] += 1
        if error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "graphport/" in frame.filename]
            place = " < ".join(f"{f.filename.rpartition('graphport/')[2]}:{f.lineno}" for f in frames[:-4:-1])
            if place not in places:
                places.add(place)
                print(f"{number} {path.name}: {type(error).__name__}: {str(error)[:90]} at {place}", flush=True)
            if debug:
                traceback.print_exception(error)
        if counts.total() % 10_000 == 0 or number == numbers[-1]:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
            print(f"{counts.total()} inputs, {time.process_time():.0f} s, {peak} MB: {dict(counts)}", flush=True)
    return counts["FAULT"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--debug", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:  # a disk would take longer than the work
        sys.exit(fuzz(Path(name), range(options.first, options.first + options.count), options.debug) > 0)
