"""Someone who writes an option as Celery names it is told Tenure's name for it."""

import pytest

from tenure import App, ConfigurationError


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("countdown", "delay"), ("eta", "run_at"), ("time_limit", "timeout"), ("max_retries", "retries")],
)
def test_an_option_of_celerys_is_answered_with_its_counterpart(theirs, ours):
    task = App().task(name="charge")(lambda: None)
    with pytest.raises(ConfigurationError, match=f"Did you mean '{ours}'"):
        task.using(**{theirs: 5})
