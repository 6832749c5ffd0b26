"""`compute-local`: each Agent is one supervised OpenClaw gateway on this machine."""

from clawplane.drivers.compute.local.driver import LocalCompute
from clawplane.drivers.compute.local.host import Limits

__all__ = ["Limits", "LocalCompute"]
