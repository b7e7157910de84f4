"""The base of the engine's parts, which call each other through the engine."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubedag.engine.engine import Engine


class Part:
    def __init__(self, engine: "Engine") -> None:
        self.engine = engine
        self.services = engine.services
        self.journal = engine.services.journal
        self.now = engine.services.now
