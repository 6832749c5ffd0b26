"""What every Compute Driver says while a step is under way."""

from clawplane.contracts import NotReadyError

CHECKING = "Checking the config and the model key."
DRAINING = "Waiting for running turns to finish."
STARTING = "The gateway is starting."


def not_serving() -> NotReadyError:
    return NotReadyError("The Agent's gateway is not serving now.", code="AGENT_GATEWAY_UNAVAILABLE")
