import pytest
from pairs import solution

from kiln.judge import Judge


@pytest.fixture(scope="session")
def judge(_environment):
    # With their common host code in the cache, the solutions compile only their kernels.
    built = solution().replace("torch.utils.cpp_extension", "kiln.torch.cpp_extension")
    exec(built, {})
    with Judge() as started:
        yield started
