"""`python -m kiln.judge --ray`: a pool that takes all of a cluster's GPUs and cores."""

from collections.abc import Iterator, Sequence

import ray

from kiln._errors import UnavailableError
from kiln._source import wrong
from kiln.judge._pair import Pair
from kiln.judge._verdict import Verdict
from kiln.ray._pool import Pool


def judge_on_cluster(
    address: str, pairs: Sequence[Pair], device: str | None, workers: int | None
) -> Iterator[Verdict]:
    """`workers` is for each actor."""
    if device not in (None, "cpu"):
        raise wrong("device", device, "cpu or none, as Ray hands out the GPUs")
    try:
        ray.init(address)
    except (ConnectionError, ValueError) as error:
        raise UnavailableError(f"cannot reach Ray at {address}: {error}") from None
    nodes = [one["Resources"] for one in ray.nodes() if one["Alive"]]  # type: ignore[no-untyped-call]
    emulated = device == "cpu" or not any(one.get("GPU") for one in nodes)
    shares = [
        one.get("CPU", 0) // (1 if emulated else one.get("GPU", float("inf"))) for one in nodes
    ]
    cores = workers or int(min(filter(None, shares), default=1))
    with Pool(emulated=emulated, actor_options={"num_cpus": cores}) as pool:
        yield from pool._verdicts(pairs)
