"""The neuron and the exercises: what could also be done on paper."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from glassnet.core.trace import trace
from glassnet.errors import GlassnetError
from glassnet.exercises.generators import problem
from glassnet.exercises.problem import SLIPS, Part, Pick, read_choice, read_number
from glassnet.explanations.worked.neuron import work_neuron
from glassnet.lab.actions.action import Index, Name, Number, Rate, Who, action, laid_out
from glassnet.nn.activations import find_activation
from glassnet.render.blocks import Table, Working
from glassnet.render.pages.exercises import ROUNDING, solution

Pair = tuple[Number, Number]


@action("neuron", quick=True)
def neuron(
    visitor: Who,
    weights: Pair,
    bias: Number,
    inputs: Pair,
    target: Number,
    activation: Name,
    rate: Rate,
) -> Any:
    worked = work_neuron(weights, bias, inputs, target, activation, rate)
    reach = max(5, np.ceil(abs(worked.z)) + 1)
    curve = trace(find_activation(activation), np.linspace(-reach, reach, 161))
    moves = Table(["", "", ""], [[m.parameter, m.direction, m.reason] for m in worked.moves])
    return {
        **{name: getattr(worked, name) for name in ("z", "a", "cost", "new_cost", "gradients")},
        "slope": worked.backward[1].value,
        "curve": {
            "z": curve["input"],
            "a": curve["output"],
            "slope": curve.gradient("input", of=lambda t: t["output"].sum()),
        },
        "stepped": [line.value for line in worked.step[:-1]],
        "forward": laid_out([Working(worked.forward)]),
        "backward": laid_out([Working(worked.backward), moves]),
    }


@action("exercise/problem", quick=True)
def pose(visitor: Who, kind: Name, seed: Index) -> Any:
    posed = problem(kind, seed)
    return {
        "title": posed.title,
        "statement": posed.statement + ([ROUNDING] if isinstance(posed.parts[0], Part) else []),
        "parts": [
            {"name": part.name, "options": getattr(part, "options", None)} for part in posed.parts
        ],
        "points": posed.points,
        "has_solution": visitor.lab.shows_solutions,
    }


@action("exercise/check", quick=True)
def check(
    visitor: Who,
    kind: Name,
    seed: Index,
    answers: Annotated[dict[Name, Name], Field(max_length=30)],
) -> Any:
    """Feedback never gives an answer away: that is what the solution is for."""
    posed = problem(kind, seed)
    results = {}
    readable = {}
    for part in [part for part in posed.parts if answers.get(part.name, "").strip()]:
        try:
            if isinstance(part, Pick):
                read_choice(answers[part.name], part.options)
            else:
                read_number(answers[part.name])
            readable[part.name] = answers[part.name]
        except GlassnetError as error:
            results[part.name] = {"outcome": "wrong", "points": 0, "feedback": str(error)}
    said = {
        "right": "Right.",
        "follows": "That follows from your earlier answers, so it counts.",
        "wrong": "Not yet.",
    }
    for verdict in posed.check(readable):
        feedback = SLIPS[verdict.slip] if verdict.slip else said[verdict.outcome]
        results[verdict.part] = {
            "outcome": verdict.outcome,
            "points": verdict.points,
            "feedback": feedback,
        }
    return {"parts": results}


@action("exercise/solution", quick=True)
def solve(visitor: Who, kind: Name, seed: Index) -> Any:
    if not visitor.lab.shows_solutions:
        raise GlassnetError("The host has hidden the solutions.")
    return {"blocks": laid_out(solution(problem(kind, seed)))}
