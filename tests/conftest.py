import os

import pytest
from hypothesis import HealthCheck, settings

from tests.shared import MODELS, get_model, shared_path

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile(
    "steady", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")

# Compiled modules stay out of the user's own cache.
os.environ.setdefault("XPIR_CACHE", os.path.abspath(os.path.join(__file__, "../../build/cache")))


@pytest.fixture(scope="session")
def shared():
    """The folder of released models and samples."""
    return shared_path()


@pytest.fixture(params=list(MODELS) or ["absent"])
def model(request):
    """Each released model in turn. For some of them: `parametrize("model", [NAME, ...], indirect=True)`."""
    return get_model(request.param)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip_in_ci((yield))


def _refuse_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test. {report.longrepr[2]}"
    return report
