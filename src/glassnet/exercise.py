"""The course's exercises: everything that `glassnet exercise` does, as functions."""

from glassnet.api.exercises import save_sheets, solve
from glassnet.exercises.generators import course_problem, problem
from glassnet.exercises.sheets import sheets

__all__ = ["course_problem", "problem", "save_sheets", "sheets", "solve"]
