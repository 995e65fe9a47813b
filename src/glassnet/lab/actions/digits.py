"""The digit network: training it, asking it, and trying remedies."""

import io
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from glassnet.api import storing
from glassnet.api.inputs import read_inputs
from glassnet.api.training import start as start_training
from glassnet.errors import look_up
from glassnet.explanations.decision import follow
from glassnet.explanations.evaluation import evaluate_classes, outputs_for
from glassnet.explanations.experiment import Comparison, Experiment
from glassnet.lab.actions.action import Index, Name, Who, action, heat, laid_out
from glassnet.training.presets import design

Digit = Annotated[int, Field(ge=0, le=9)]
SHOWN_NEURONS, SHOWN_MISTAKES = 16, 24


@action("digits/start")
def start(visitor: Who, preset: Literal["default", "lecture", "best"], seed: Index = 0) -> Any:
    plan = design(visitor.lab.mnist, None if preset == "default" else preset, seed=seed)
    visitor.work["digits"] = start_training(plan.network, visitor.lab.mnist, plan.recipe, None)
    return {
        "sizes": [784, *(len(layer.bias) for layer in plan.network.layers)],
        "parameters": plan.network.count_parameters(),
    }


@action("digits/advance")
def advance(visitor: Who) -> Any:
    run = visitor.get("digits")
    run.advance()
    weights = run.model.layers[0].weight[:SHOWN_NEURONS].reshape(-1, 28, 28)
    images = [heat(image, float(np.percentile(np.abs(image), 99))) for image in weights]
    return {"done": run.steps / run.total_steps, "history": run.history, "weights": images}


@action("digits/test")
def test(visitor: Who) -> Any:
    data = visitor.lab.mnist
    assert data.test
    result = evaluate_classes(visitor.get("digits").model, data.test, data.about)
    return {"accuracy": result.accuracy, "matrix": result.matrix}


@action("digits/mistakes", quick=True)
def mistakes(visitor: Who, actual: Digit, predicted: Digit) -> Any:
    examples = visitor.lab.mnist.test
    assert examples
    rows = np.flatnonzero(examples.targets == actual)
    rows = rows[
        outputs_for(visitor.get("digits").model, examples.take(rows)).argmax(1) == predicted
    ]
    shown = [
        {"index": i, "image": heat(examples[i][0].reshape(28, 28), 1)}
        for i in rows[:SHOWN_MISTAKES]
    ]
    return {"count": len(rows), "examples": shown}


def _decision(visitor: Who, x: Any) -> Any:
    decision = follow(visitor.get("digits").model, x)
    layers = [layer.a[:SHOWN_NEURONS] for layer in decision.layers]
    return {
        "seen": heat(x.reshape(28, 28), 1),
        "layers": layers,
        "label": decision.label,
        "are_probabilities": decision.are_probabilities,
    }


@action("digits/example", quick=True)
def example(visitor: Who, index: Annotated[int, Field(ge=0, le=9999)]) -> Any:
    assert visitor.lab.mnist.test
    return _decision(visitor, visitor.lab.mnist.test[index][0])


@action("digits/read", quick=True, takes_file=True)
def read(visitor: Who, file: bytes) -> Any:
    return _decision(visitor, read_inputs(visitor.get("digits").model, io.BytesIO(file))[0][0][0])


@action("digits/download", quick=True)
def download(visitor: Who) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        storing.save(visitor.get("digits").model, path := Path(folder, "model"))
        return path.read_bytes()


@action("remedy/start")
def start_remedy(visitor: Who, remedy: Name) -> Any:
    experiment = Experiment(visitor.lab.mnist, None, {}, 5, None)
    look_up("remedy", remedy, experiment.remedies([4, 9]))
    visitor.work["remedy"] = experiment.steps(["4", "9"], [remedy])
    return {}


@action("remedy/advance")
def advance_remedy(visitor: Who) -> Any:
    steps = visitor.get("remedy")
    del visitor.work["remedy"]  # unless it goes on
    if isinstance(state := next(steps), Comparison):
        return {"done": 1, "variants": state.variants, "blocks": laid_out(state)}
    visitor.work["remedy"] = steps
    return {"done": state}
