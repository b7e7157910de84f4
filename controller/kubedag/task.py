"""What the code of a `python` task may import. It is there in any image, whether or not kubedag is installed."""

from kubedag.agent.context import get_current_context
from kubedag.agent.errors import Fail, NotDefined, Skip
from kubedag.agent.variables import Connection, Variable

__all__ = ["Connection", "Fail", "NotDefined", "Skip", "Variable", "get_current_context"]
