"""Long operations as generators of steps, so that a window keeps drawing and a command can report progress."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from .worker.dispatch import LocalCall, PendingCall, submit_call

T = TypeVar("T")


class Step(NamedTuple):
    """One unit of a job.

    Attributes:
        description: Progress text for the user.
        work: A picklable function for `submit_call`, if any. The job receives its result or exception.
    """

    description: str
    work: Callable[[], Any] | None = None

    def submit_work(self) -> PendingCall[Any]:
        return LocalCall(lambda: None) if self.work is None else submit_call(self.work)


Job = Generator[Step, Any, T]


def resume_job(job: Job[T], call: PendingCall[Any]) -> Step:
    """Send `job` the result or exception of its last step's `call`, and return its next step.

    Raises:
        StopIteration: The job has ended. The exception's `value` is its return value.
    """
    try:
        result = call.get_result()
    except Exception as error:
        return job.throw(error)
    return job.send(result)


def run_job(job: Job[T], report_progress: Callable[[str], Any] = lambda _: None) -> T:
    """Run `job` to completion, passing each step's description to `report_progress`."""
    step = Step("")
    try:
        while True:
            step = resume_job(job, step.submit_work())
            report_progress(step.description)
    except StopIteration as stop:
        return stop.value
