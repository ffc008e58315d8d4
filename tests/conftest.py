import gc
import os
import tempfile

import pytest

# One compilation cache serves the tests and the commands that they start.
os.environ.setdefault(
    "JAX_COMPILATION_CACHE_DIR", os.path.join(tempfile.gettempdir(), "empjax-tests")
)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The tests' processes share one card.
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
# The tests spend most of their time tracing and compiling, with both cores already busy.
gc.set_threshold(50_000)
os.environ["XLA_FLAGS"] = (
    "--xla_cpu_parallel_codegen_split_count=1 --xla_llvm_disable_expensive_passes=true "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true"  # Twice as quick.
)


def pytest_sessionstart(session):
    """With `-n 0` the tests hold any accelerator, so the processes that they start get the CPU."""
    if not session.config.getoption("numprocesses") and not hasattr(session.config, "workerinput"):
        import jax  # noqa: F401  It reads the variable now.

        os.environ["JAX_PLATFORMS"] = "cpu"


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    """A finished run with a directory. Tests copy the directory before they change it."""
    import empjax

    return empjax.train(
        empjax.load_config("password", "direct,smoke"), tmp_path_factory.mktemp("run")
    )
