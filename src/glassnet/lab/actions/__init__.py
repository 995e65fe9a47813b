"""What the page can ask for. An action's annotations are its limits, and are enforced."""

from glassnet.lab.actions import digits, paper, playground, transformer
from glassnet.lab.actions.action import ACTIONS

__all__ = ["ACTIONS", "digits", "paper", "playground", "transformer"]
