"""Makes and calls either model, in the same way."""

import importlib.abc
import importlib.machinery
import importlib.util
import random
import sys
import time
import types
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from kiln.judge._pair import Pair
from kiln.torch._driver import driver

# Takes a model, its inputs, a seed, and other inputs to rehearse with or None. Gives the output,
# and the nanoseconds that the call took.
Stopwatch = Callable[[Any, Sequence[Any], int, Sequence[Any] | None], tuple[Any, int]]

_PINNED = [
    (torch.backends.cuda.matmul, "allow_tf32"),
    (torch.backends.cuda.matmul, "allow_fp16_reduced_precision_reduction"),
    (torch.backends.cuda.matmul, "allow_bf16_reduced_precision_reduction"),
    (torch.backends.cuda.matmul, "allow_fp16_accumulation"),
    (torch.backends.cudnn, "allow_tf32"),
    (torch.backends.cudnn, "benchmark"),
]


def pin_settings() -> None:
    for owner, name in _PINNED:
        setattr(owner, name, False)


def unpinned_setting() -> str | None:
    """Of those that give up precision."""
    for owner, name in _PINNED[:-1]:
        try:
            if getattr(owner, name):
                return name
        except RuntimeError:  # It was set through the newer interface.
            return "fp32_precision"
    return None


def seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.default_generator.manual_seed(seed % 2**63)
    torch.cuda.manual_seed_all(seed % 2**63)


class _TaskByItsName(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """A solution that imports its task gets the one whose constants are set."""

    def __init__(self, name: str, task: types.ModuleType) -> None:
        self._name, self._task = name, task

    def find_spec(self, name: str, *_: Any) -> Any:
        return importlib.util.spec_from_loader(name, self) if name == self._name else None

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update({name: one for name, one in vars(self._task).items() if name[0] != "_"})


def import_task(pair: Pair) -> types.ModuleType:
    sys.path += [pair.task.folder] * bool(pair.task.folder)
    # The last task may have changed these.
    torch.set_default_dtype(torch.float32)
    torch.set_default_device(None)
    torch.set_grad_enabled(False)
    seed_all(pair.settings.seed)
    task = pair.task.run("task", pair.settings.constants, {})
    for name in ("Model", "get_inputs", "get_init_inputs"):
        if not callable(getattr(task, name, None)):
            raise NameError(f"the task has no {name}")
    return task


def import_solution(pair: Pair, task: types.ModuleType) -> types.ModuleType:
    """As in KernelBench, it may use the task's names."""
    sys.path += [pair.solution.folder] * bool(pair.solution.folder)
    before_files = sys.meta_path.index(importlib.machinery.PathFinder)
    sys.meta_path.insert(before_files, _TaskByItsName(Path(pair.task.name).stem, task))
    start = {name: one for name, one in vars(task).items() if name != "ModelNew"}
    return pair.solution.run("solution", pair.settings.constants, start)


def init_inputs(pair: Pair, task: types.ModuleType, device: str) -> list[Any]:
    seed_all(pair.settings.seed)
    return list(placed(list(task.get_init_inputs()), device, pair.settings.precision))


def construct(kind: Any, arguments: Sequence[Any], pair: Pair) -> Any:
    seed_all(pair.settings.seed)
    return kind(*arguments)


def placed(value: Any, device: str, precision: str | None) -> Any:
    """A model, or inputs. Integers stay integers."""
    dtype = getattr(torch, precision) if precision else None
    if isinstance(value, torch.nn.Module):
        return value.to(device, dtype)
    return tree_map_only(
        Tensor, lambda one: one.to(device, dtype if one.is_floating_point() else None), value
    )


def leaves(value: Any, path: str = "output") -> Iterator[tuple[str, Any]]:
    """It runs no code of a container's subclass, which could do the work after the clock stops."""
    kind = type(value)
    if issubclass(kind, dict):
        for key, item in dict.items(value):
            if type(key) not in (str, int):
                raise TypeError(f"{path} has a key that is neither a string nor an integer")
            yield from leaves(item, f"{path}[{key!r}]")
    elif base := next((one for one in (list, tuple) if issubclass(kind, one)), None):
        for number, item in enumerate(base.__iter__(value)):
            yield from leaves(item, f"{path}[{number}]")
    else:
        yield path, torch.tensor(value, dtype=torch.float64) if kind is float else value


def copies(inputs: Any) -> Any:
    return tree_map_only(Tensor, Tensor.clone, inputs)


def stopwatch(on_gpu: bool) -> Stopwatch:
    """It holds all that it calls, so replacing a name in some module changes nothing."""
    clock, pin, reseed = time.perf_counter_ns, pin_settings, seed_all
    if on_gpu:
        wait, release_l2 = torch._C._cuda_synchronize, driver().cuCtxResetPersistingL2Cache
        size = torch.cuda.get_device_properties(0).L2_cache_size
        flush = torch.empty(2 * size, dtype=torch.uint8, device="cuda").zero_
    else:
        wait = release_l2 = flush = int  # type: ignore[assignment]

    def call(model: Any, inputs: Sequence[Any], seed: int, rehearsal: Any) -> tuple[Any, int]:
        pin()
        reseed(seed)
        if rehearsal is not None:
            # A process that has been waiting has cold caches, which costs tens of microseconds.
            model(*rehearsal)
            wait()
            reseed(seed)
        release_l2()
        flush()
        wait()
        started = clock()
        output = model(*inputs)
        wait()
        return output, clock() - started

    return call
