# SPDX-License-Identifier: GPL-2.0-only
"""Run libnpu_delegate.so in TensorFlow's own interpreter, in the guest. Prints TAP."""

import csv
import ctypes
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import reference
import tensorflow as tf

LIBRARY = "libnpu_delegate.so"
SAMPLES = Path(__file__).parent.parent / "models"
COMMITTED = Path(__file__).parent / "cases"
CONVERTED = Path(__file__).parent / "converted"
CHOICES = Path(__file__).parent / "choices"
RANDOM_CASES = 600

# These stay with the interpreter.
RESOURCES = {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}

invocations = 0


def delegate(**options: Any) -> Any:
    return tf.lite.experimental.load_delegate(LIBRARY, options)


def delegated(folder: Path, **options: Any) -> Any:
    model = (folder / "model.tflite").read_bytes()
    delegates = [delegate(**options)]
    try:
        return reference.interpreter(model, experimental_delegates=delegates)
    except ValueError:
        # The reference kernels do not list every operator.
        resolver = reference.Resolver.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        return reference.interpreter(model, resolver, experimental_delegates=delegates)


def read_step(folder: Path, kind: str, step: int) -> bytes:
    return b"".join(path.read_bytes() for path in sorted(folder.glob(f"{kind}{step}.*")))


def read_inputs(runner: Any, folder: Path, step: int = 0) -> list[Any]:
    data, inputs = read_step(folder, "input", step), []
    for detail in runner.get_input_details():
        count = int(np.prod(detail["shape"]))
        inputs.append(np.frombuffer(data, detail["dtype"], count).reshape(detail["shape"]))
        data = data[inputs[-1].nbytes:]
    return inputs


def check_output(runner: Any, inputs: list[Any], expected: bytes, parts: int) -> None:
    global invocations
    invocations += parts
    assert reference.join(reference.invoke(runner, inputs)) == expected, "the output differs"


def check_case(runner: Any, folder: Path, parts: int) -> None:
    step = 0
    while expected := read_step(folder, "output", step):
        check_output(runner, read_inputs(runner, folder, step), expected, parts)
        step += 1


def split_of(runner: Any) -> tuple[int, set[str]]:
    """How many parts the NPU has, and the operators that stay on the CPU."""
    ops = runner._get_ops_details()
    parts = [op for op in ops if op["op_name"] == "DELEGATE"]
    fed = {index for part in parts for index in part["inputs"]}
    made = {index for part in parts for index in part["outputs"]}
    needed = fed | {detail["index"] for detail in runner.get_output_details()}
    left = set()
    for op in reversed(ops[: len(ops) - len(parts)]):
        if set(op["outputs"]) & (needed - made) or not len(op["outputs"]):
            left.add(op["op_name"])
            needed |= set(op["inputs"])
    return len(parts), left


def npu(*arguments: str) -> Any:
    return json.loads(subprocess.check_output(["npu", *arguments, "--format", "json"]))


def last_requests(count: int) -> Any:
    return npu("requests", "--last", str(count))["requests"]


def layers_of(request: Any) -> list[Any]:
    return [layer for layer in npu("profile", str(request["id"]))["layers"] if layer["id"] >= 0]


def runs_whole(folder: Path) -> None:
    """With the interpreter's default settings, and the reference's names in the profile."""
    runner = tf.lite.Interpreter(
        model_path=str(folder / "model.tflite"), experimental_delegates=[delegate(name=folder.name)]
    )
    runner.allocate_tensors()
    check_case(runner, folder, 1)

    (request,) = last_requests(1)
    assert request["model"] == folder.name
    with (folder / "layers0.tsv").open() as table:
        rows = csv.DictReader(table, delimiter="\t")
        expected = [(int(r["index"]), r["op"], r["tensor"], int(r["macs"])) for r in rows]
    found = [(r["id"], r["op"], r["name"], r["macs"]) for r in layers_of(request)]
    assert sorted(found) == expected, found


def runs_in_part(folder: Path) -> None:
    runner = delegated(folder, device=1, priority="low", name="partly")
    check_case(runner, folder, 3)

    ops = {op["index"]: op["op_name"] for op in runner._get_ops_details()}
    taken = {}
    for request in last_requests(3):
        assert (request["device"], request["priority"], request["model"]) == (1, "low", "partly")
        taken.update({layer["id"]: layer["op"] for layer in layers_of(request)})
    assert taken.items() <= ops.items(), taken
    left = {name for index, name in ops.items() if index not in taken}
    assert left == {"REDUCE_MIN", "DELEGATE"}, left


def follows_a_resize(folder: Path) -> None:
    runners = delegated(folder), reference.interpreter((folder / "model.tflite").read_bytes())
    for batch in (3, 1):
        image = np.random.default_rng(batch).uniform(-1, 1, (batch, 14, 14, 1)).astype(np.float32)
        for runner in runners:
            runner.resize_tensor_input(runner.get_input_details()[0]["index"], image.shape)
            runner.allocate_tensors()
        check_output(runners[0], [image], reference.join(reference.invoke(runners[1], [image])), 1)


def shows_one_inference(folder: Path) -> None:
    capture = str(folder / "split.cap")
    runner = delegated(folder)
    with subprocess.Popen(["npu", "record", "-o", capture, "-p", str(os.getpid())]) as recorder:
        library = ctypes.CDLL("libnpu.so.1")
        library.npu_annotations_enabled.restype = ctypes.c_bool
        while not library.npu_annotations_enabled() and recorder.poll() is None:
            time.sleep(0.1)
        check_case(runner, folder, 3)
        check_case(runner, folder, 3)
        recorder.send_signal(signal.SIGINT)
    rows = {row["name"]: row for row in npu("report", capture, "--by", "range")["rows"]}
    assert (rows["inference"]["calls"], rows["inference"]["requests"]) == (2, 6), rows
    assert (rows["inference/cpu"]["calls"], rows["inference/cpu"]["requests"]) == (4, 0), rows


def names_what_stays(folder: Path) -> None:
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            delegated(folder, verbose="true")
        finally:
            os.dup2(stderr, 2)
        log.seek(0)
        assert b"operator 1 (REDUCE_MIN) stays on the CPU" in log.read()


def waits_for_a_shape(folder: Path) -> None:
    model = (folder / "model.tflite").read_bytes()
    runner = tf.lite.Interpreter(model_content=model, experimental_delegates=[delegate()])
    runner.resize_tensor_input(0, (1, 12, 12, 3))
    runner.allocate_tensors()
    assert split_of(runner) == (1, set()), split_of(runner)
    check_case(runner, folder, 1)


def passes_empty_tensors(folder: Path) -> None:
    """No row of the stored input passes the threshold. Then the last part has nothing to do."""
    runners = delegated(folder), reference.interpreter((folder / "model.tflite").read_bytes())
    (stored,) = read_inputs(runners[0], folder)
    other, sizes = np.random.default_rng(1).normal(0, 9, stored.shape).astype(np.float32), []
    assert split_of(runners[0])[0] == 2
    for values in stored, other, stored:
        expected = reference.join(reference.invoke(runners[1], [values]))
        check_output(runners[0], [values], expected, 2 if expected else 1)
        sizes.append(bool(expected))
    assert sizes == [False, True, False], sizes


def follows_a_reset(folder: Path) -> None:
    runner = delegated(folder)
    assert split_of(runner) == (1, set()), split_of(runner)
    for _ in range(2):
        check_case(runner, folder, 1)
        runner.reset_all_variables()


inherited: Any = None


def answer_in_worker(data: bytes) -> bytes:
    (detail,) = inherited.get_input_details()
    image = np.frombuffer(data, detail["dtype"]).reshape(detail["shape"])
    return reference.join(reference.invoke(inherited, [image]))


def serves_forked_workers(folder: Path) -> None:
    global inherited, invocations
    inherited = delegated(folder)
    numbers = [0, 1, 2] * 20
    inputs = [(folder / f"input{n}.bin").read_bytes() for n in numbers]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        answers = pool.map(answer_in_worker, inputs, chunksize=1)
    invocations += len(numbers)
    assert answers == [(folder / f"output{n}.bin").read_bytes() for n in numbers]
    check_case(inherited, folder, 1)


def explains_a_wrong_option() -> None:
    try:
        delegate(priority="urgent")
    except ValueError as error:
        assert "low, normal or high" in str(error), error
    else:
        raise AssertionError("the option was accepted")


def matches_the_reference(folders: list[Path]) -> None:
    assert folders
    failures = []
    for folder in folders:
        try:
            runner = delegated(folder)
            parts, left = split_of(runner)
            ops = {op["op_name"] for op in runner._get_ops_details()}
            has_work = any(word in folder.name for word in ("conv", "connected", "matmul", "lstm"))
            assert parts or not has_work, ops
            # Resource variables, and the shapes that one part works out for another, split a model.
            assert not parts or ops & RESOURCES or "offset" in folder.name or not left, left
            check_case(runner, folder, parts)
        except (AssertionError, RuntimeError, ValueError) as error:
            failures.append(f"{folder}: {error}")
    assert not failures, "\n".join(failures)


def plan(work: Path) -> dict[str, Callable[[], None]]:
    models = sorted(SAMPLES.glob("*/model.tflite"))
    if "NPU_TEST_MODELS" in os.environ:
        real = sorted(Path(os.environ["NPU_TEST_MODELS"]).glob("*/model.tflite"))
        # TensorFlow Lite itself refuses to load this one.
        models += [model for model in real if model.parent.name != "person_detect"]
    cases = sorted(work.glob("cases/[0-9]*"))[:RANDOM_CASES] + sorted(work.glob("cases/keras*"))
    cases += sorted(CONVERTED.iterdir())
    if "NPU_TEST_CASES" in os.environ:
        cases += [Path(os.environ["NPU_TEST_CASES"], name) for name in ("dtln_lstm", "wake_word")]
    split = work / "partly_supported"
    return {
        **{f"{m.parent.name} runs whole": partial(runs_whole, m.parent) for m in models},
        "a partly supported model": partial(runs_in_part, split),
        "its parts are one inference": partial(shows_one_inference, split),
        "verbose names operators": partial(names_what_stays, split),
        "an open size": partial(waits_for_a_shape, CHOICES / "open_size_valid"),
        "empty tensors": partial(passes_empty_tensors, CHOICES / "empty_rows"),
        "a reset": partial(follows_a_reset, next(work.glob("cases/*-lstm-int8"))),
        "a resized input": partial(follows_a_resize, COMMITTED / "keras_image_classifier"),
        "a pool of forked workers": partial(serves_forked_workers, SAMPLES / "sample_resnet"),
        "a wrong option": explains_a_wrong_option,
        f"{len(cases)} generated models": partial(matches_the_reference, cases),
    }


def main() -> int:
    work, failed = Path(sys.argv[1]), 0
    tests = plan(work)
    print(f"TAP version 13\n1..{len(tests)}")
    for number, (name, test) in enumerate(tests.items(), 1):
        try:
            test()
            print(f"ok {number} {name}", flush=True)
        except Exception:
            print("# " + traceback.format_exc().strip().replace("\n", "\n# "))
            print(f"not ok {number} {name}", flush=True)
            failed += 1
    (work / "invocations").write_text(f"{invocations}\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
