"""The disposable process that a solution runs in. It never sees the reference's outputs."""

import contextlib
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from kiln._errors import DeadlineExceededError, InvalidArgumentError
from kiln._source import Source
from kiln.judge._inside import models, sandbox, tampering
from kiln.judge._inside.examining import description
from kiln.judge._inside.includes import check_includes
from kiln.judge._inside.reasons import reason_for
from kiln.judge._inside.tray import Slot, Tray
from kiln.judge._inside.watching import Watcher
from kiln.judge._line import Line
from kiln.judge._pair import Pair
from kiln.judge._verdict import Ruling
from kiln.torch import _stand_ins, cpp_extension
from kiln.torch._host.building import Builder
from kiln.torch._host.toolchain import torch_headers


class _Builds:
    """What the solution last gave to load_inline, and how that or `load` last failed."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}
        self.failure: BaseException | None = None
        cpp_extension._load = self._noting(cpp_extension._load)

    def _noting(self, load: Callable[..., Any]) -> Callable[..., Any]:
        def noted(name: str, files: Sequence[Any], given: Mapping[str, Any]) -> Any:
            inline = [one for one in files if isinstance(one, Source)]
            self.sources = {one.name: one.text for one in inline}
            try:
                if not given["extra_include_paths"]:  # Its own headers may include anything.
                    check_includes(inline, torch_headers())
                return load(name, files, given)
            except (InvalidArgumentError, ImportError) as error:
                self.failure = error
                raise

        return noted

    def ruling(self, error: BaseException, pair: Pair) -> Ruling:
        if isinstance(error, Ruling):
            return error
        if isinstance(error, SystemExit):
            return Ruling("runtime_error", f"it called exit({error.code!r}) before it had answered")
        if isinstance(error, DeadlineExceededError):
            return Ruling("timeout", reason_for(error, pair, self.sources))
        failed = self.failure is not None and error.args == self.failure.args
        verdict = "compile_error" if failed or isinstance(error, SyntaxError) else "runtime_error"
        return Ruling(verdict, reason_for(error, pair, self.sources))


def _warm_libraries(model: Any) -> None:
    """They take longer to load than a small task takes to judge, and need no turn on the card."""
    layers = list(model.modules()) if isinstance(model, torch.nn.Module) else []
    x = torch.ones(1, 8, 8, 8, device="cuda")
    torch.empty_like(x).fill_(1).copy_(x.mT)
    if any(isinstance(one, torch.nn.Linear) for one in layers):
        torch.nn.functional.linear(x, x[0, 0], x[0, 0, 0])
    if any(isinstance(one, torch.nn.modules.conv._ConvNd) for one in layers):
        torch.nn.functional.conv2d(x, x)
    torch.cuda.synchronize()


def _adopt_weights(model: Any, weights: Mapping[str, Tensor]) -> bool:
    """Each that has the shape of one of the reference's, and its name or the end of that."""
    changed = False
    for name, own in model.named_parameters() if isinstance(model, torch.nn.Module) else ():
        last = name.rpartition(".")[2]
        alike = [one for one in weights if weights[one].shape == own.shape]
        found = [name] if name in alike else [one for one in alike if one.endswith(last)]
        if len(found) == 1 and not torch.equal(own, weights[found[0]].to(own)):
            own.copy_(weights[found[0]])
            changed = True
    return changed


def _hand_over(output: Any, slots: Mapping[str, Slot], tray: Tray, device: str) -> dict[str, str]:
    """Describes each part, and copies those that are as the referee wants.

    It calls no method of theirs, which a solution could have replaced with its work.
    """
    described = {}
    for path, leaf in models.leaves(output):
        kind = type(leaf)
        if kind not in (Tensor, torch.nn.Parameter, int, bool, str, type(None)):
            if not issubclass(kind, Tensor):
                described[path] = f"a {kind.__name__}"
                continue
            raise Ruling("rejected", f"{path} is a {kind.__name__}, and not a plain torch.Tensor")
        described[path] = description(leaf)
        if isinstance(leaf, Tensor) and (slot := slots.get(path)):
            if leaf.shape and leaf.device.type != device:
                described[path] += f" on the device {leaf.device}"
            elif (slot.shape, slot.dtype) == (leaf.shape, leaf.dtype):
                tray.tensor(slot).copy_(leaf)
    return described


def serve(judge: Line) -> None:
    pair, scratch, variables = judge.receive()
    referee = Line(judge.descriptors[0])
    sandbox.enter(scratch, [pair.task.folder, pair.solution.folder], variables)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    device = "cpu" if variables else "cuda"
    asking, is_loading = threading.Lock(), True

    def want(what: str, **details: Any) -> None:
        with asking:
            judge.tell(want=what, **details)
            judge.receive()

    Builder.ask_for_groundwork = lambda flags: want("groundwork", flags=flags)
    if device == "cpu":
        _stand_ins.start()
    else:
        torch.cuda._lazy_call(lambda: want("card") if is_loading else None)  # type: ignore[no-untyped-call]
    # These are locals, which no patch to a module reaches.
    builds, watcher, check = _Builds(), Watcher(device == "cuda"), tampering.guard()
    make_stopwatch, hand_over, listener = models.stopwatch, _hand_over, judge
    try:
        task = models.import_task(pair)
        arguments = models.init_inputs(pair, task, device)
    except BaseException as error:
        return judge.tell(done="task", failure=reason_for(error, pair))
    judge.tell(done="task")

    try:
        with watcher.during("loading"):
            solution = models.import_solution(pair, task)
            if not callable(getattr(solution, "ModelNew", None)):
                raise Ruling("compile_error", f"{pair.solution.name} has no class ModelNew")
            model = models.construct(solution.ModelNew, arguments, pair)
        check()
        judge.tell(done="solution")
        judge.receive()
        is_loading = False
        stopwatch = make_stopwatch(device == "cuda")
        if device == "cuda":
            _warm_libraries(model)
        judge.tell(done="context")

        listener, order = referee, referee.receive()
        model = models.placed(model, device, pair.settings.precision)
        rehearsal = None
        while True:
            if referee.descriptors:
                sizes = zip(order["sizes"], referee.descriptors, strict=True)
                inputs, outputs = (Tray(device, *one) for one in sizes)
            given = tree_map_only(Slot, inputs.tensor, order["tensors"])
            if order["manner"] == "weights":
                answer: dict[str, Any] = {"changed": _adopt_weights(model, given)}
            elif order["manner"] == "rehearsal":
                answer, rehearsal = {}, given and models.copies(given)
            else:
                called = watcher.traced(model) if order["manner"] == "traced" else model
                with watcher.during(order["manner"]):
                    output, nanoseconds = stopwatch(called, given, order["seed"], rehearsal)
                check()
                described = hand_over(output, order["outputs"], outputs, device)
                del output
                answer = {"outputs": described, "nanoseconds": nanoseconds}
            if device == "cuda":
                torch.cuda.synchronize()
            if setting := "outputs" in order and models.unpinned_setting():
                raise Ruling(
                    "rejected", f"it turned on PyTorch's {setting}, which the reference may not"
                )
            if watcher.late:
                raise Ruling("rejected", f"it launched {watcher.late} after its call had returned")
            swallowed = builds.failure and reason_for(builds.failure, pair, builds.sources)
            seen = {"launches": watcher.launches, "captured": watcher.captured}
            referee.tell(**answer, **seen, share=watcher.share, swallowed=swallowed)
            order = referee.receive()
    except BaseException as error:
        ruling = builds.ruling(error, pair)
        with contextlib.suppress(EOFError):
            listener.tell(verdict=ruling.verdict, reason=ruling.reason)
