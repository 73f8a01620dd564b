"""Judges a solution's kernels against the PyTorch model of its task.

verdict = kiln.judge.judge("task.py", "solution.py")
"""

from kiln.judge._judge import Judge, judge
from kiln.judge._kernelbench import KernelExecResult, eval_kernel_against_ref
from kiln.judge._verdict import Times, Verdict

__all__ = ["Judge", "KernelExecResult", "Times", "Verdict", "eval_kernel_against_ref", "judge"]
