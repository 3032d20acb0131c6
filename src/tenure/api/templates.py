"""From a call's options to what is stored with its job."""

from tenure.api.options import Options
from tenure.errors import ConfigurationError
from tenure.model.job import Spec, State, Template, join_tags, to_json
from tenure.model.lifecycle import earliest


def template_of(options: Options, declared: Options, *, workflow: bool) -> Template:
    """Retries, backoff and timeout are stored only if overridden, so a deploy reaches queued jobs."""
    hooks = {
        State.SUCCEEDED: options.on_success,
        State.FAILED: options.on_failure,
        State.CANCELLED: options.on_cancel,
    }
    spec = Spec(
        deadline=options.deadline,
        start_within=options.start_within,
        keep=options.keep,
        hooks={state: task.as_hook() for state, task in hooks.items() if task},
        meta=options.meta,
        workflow=workflow,
    )
    if options.retries != declared.retries:
        spec.retries = options.retries
    if options.timeout != declared.timeout:
        spec.timeout = options.timeout or 0
    if options.backoff != declared.backoff:
        if callable(options.backoff):
            raise ConfigurationError(
                "A backoff function cannot be stored with a call. Declare it on the task."
            )
        spec.backoff = options.backoff
    return Template(
        options.queue,
        options.name,
        options.priority,
        options.delay or 0.0,
        options.run_at,
        earliest(options.deadline, options.start_within),
        plain=options.on_success is None,
        gated=options.start_within is not None,  # a claim alone would start it late
        tags=join_tags(list(options.tags)),
        spec_json=to_json(spec),
    )
