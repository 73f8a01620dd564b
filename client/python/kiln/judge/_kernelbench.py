"""The judge under the name, the keywords and the fields of KernelBench's evaluator."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from kiln._source import wrong
from kiln.judge._judge import judge
from kiln.judge._verdict import Times

_PRECISIONS = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
_ISSUES = {
    "compile_error": "compilation_error",
    "wrong": "correctness_issue",
    "rejected": "correctness_issue",
}


@dataclass
class KernelExecResult:
    """Times are in milliseconds, and -1 where none was taken. `metadata` has Kiln's verdict."""

    compiled: bool = False
    correctness: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    runtime: float = -1.0
    runtime_stats: dict[str, Any] = field(default_factory=dict)
    ref_runtime: float = -1.0
    ref_runtime_stats: dict[str, Any] = field(default_factory=dict)

    def model_dump(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def _stats(times: Times, where: dict[str, str]) -> dict[str, Any]:
    figures = {"mean": times.mean, "std": times.deviation, "min": times.least, "max": times.most}
    milliseconds = {name: one / 1e3 for name, one in (figures | {"median": times.median}).items()}
    return {**milliseconds, "num_trials": times.calls, **where}


def eval_kernel_against_ref(
    original_model_src: str,
    custom_model_src: str,
    seed_num: int = 42,
    num_correct_trials: int = 1,
    num_perf_trials: int = 10,
    measure_performance: bool = False,
    timing_method: str = "cuda_event",
    verbose: bool = False,
    build_dir: Any = None,
    device: Any = None,
    backend: str = "cuda",
    precision: Any = "fp32",
    check_for_excessive_speedup: bool = True,
    excessive_speedup_threshold: float = 10,
    **settings: Any,
) -> KernelExecResult:
    """`timing_method` and `build_dir` have no effect. Further keywords are those of `judge`."""
    if backend.lower() not in ("cuda", "triton"):
        raise wrong("backend", backend, "cuda or triton")
    precision = str(precision).removeprefix("torch.")
    verdict = judge(
        f"{original_model_src}\n",
        f"{custom_model_src}\n",
        device=f"cuda:{device}" if isinstance(device, int) else device and str(device),
        seed=seed_num,
        trials=num_correct_trials,
        timed_calls=num_perf_trials if measure_performance else 0,
        precision=_PRECISIONS.get(precision, precision),
        **settings,
    )
    if verbose:
        print(verdict)
    place, _, name = verdict.device.partition(" (")
    where = {"hardware": name[:-1], "device": place}
    metadata: dict[str, Any] = {**where, "verdict": verdict.verdict}
    result = KernelExecResult(verdict.verdict != "compile_error", bool(verdict), metadata)
    if verdict:
        metadata["correctness_trials"] = f"({num_correct_trials} / {num_correct_trials})"
    else:
        issue = _ISSUES.get(verdict.verdict, "runtime_error")
        metadata |= {issue: verdict.reason, f"{issue}_name": verdict.verdict}
    if verdict.max_abs_error is not None:
        metadata["max_difference"] = [f"{verdict.max_abs_error:.6f}"]
    if verdict.solution_us and verdict.eager_us and verdict.speedup:
        result.runtime_stats = _stats(verdict.solution_us, where)
        result.ref_runtime_stats = _stats(verdict.eager_us, where)
        result.runtime = result.runtime_stats["median"]
        result.ref_runtime = result.ref_runtime_stats["median"]
        if check_for_excessive_speedup and verdict.speedup > excessive_speedup_threshold:
            metadata["excessive_speedup"] = True
    return result
