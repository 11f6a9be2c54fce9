"""A task's failure, as it is told to a user who is no admin. Internal."""

from serpherd.models.tasks import Reason

ADVICE = "Try another engine or fewer options, or ask an admin for a worker that can."


def for_users(error: Reason) -> str:
    """A worker that cannot run a task says how to start it so that it can, which is for admins."""
    is_unsupported = error.code == "unsupported"
    return f"No worker can run this search. {ADVICE}" if is_unsupported else error.message
