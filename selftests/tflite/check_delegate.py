# SPDX-License-Identifier: GPL-2.0-only
"""Run libnpu_delegate.so in TensorFlow's own interpreter, in the guest. Prints TAP."""

import csv
import json
import multiprocessing
import os
import subprocess
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import reference
import tensorflow as tf

LIBRARY = f"{os.environ['NPU_BUILD']}/lib/libnpu_delegate.so"
SAMPLES = Path(__file__).parent.parent / "models"
COMMITTED = Path(__file__).parent / "cases"
RANDOM_CASES = 300

# These are not worth a request by themselves, so the delegate may leave them.
NO_WORK = {"RESHAPE", "EXPAND_DIMS", "SQUEEZE", "SHAPE", "PACK", "STRIDED_SLICE", "DEQUANTIZE"}

invocations = 0


def delegate(**options: Any) -> Any:
    return tf.lite.experimental.load_delegate(LIBRARY, options)


def delegated(folder: Path, **options: Any) -> Any:
    model = (folder / "model.tflite").read_bytes()
    return reference.interpreter(model, experimental_delegates=[delegate(**options)])


def read_inputs(runner: Any, folder: Path) -> list[Any]:
    data, inputs = (folder / "input0.bin").read_bytes(), []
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
    expected = b"".join(path.read_bytes() for path in sorted(folder.glob("output0.*")))
    check_output(runner, read_inputs(runner, folder), expected, parts)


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
    assert left == {"GELU", "TRANSPOSE_CONV", "DELEGATE"}, left


def follows_a_resize(folder: Path) -> None:
    runners = delegated(folder), reference.interpreter((folder / "model.tflite").read_bytes())
    for batch in (3, 1):
        image = np.random.default_rng(batch).uniform(-1, 1, (batch, 14, 14, 1)).astype(np.float32)
        for runner in runners:
            runner.resize_tensor_input(runner.get_input_details()[0]["index"], image.shape)
            runner.allocate_tensors()
        check_output(runners[0], [image], reference.join(reference.invoke(runners[1], [image])), 1)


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
            ops = [op["op_name"] for op in runner._get_ops_details()]
            assert ops.count("DELEGATE") == 1 or set(ops) <= NO_WORK, ops
            check_case(runner, folder, ops.count("DELEGATE"))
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
    return {
        **{f"{m.parent.name} runs whole": partial(runs_whole, m.parent) for m in models},
        "a partly supported model": partial(runs_in_part, work / "partly_supported"),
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
