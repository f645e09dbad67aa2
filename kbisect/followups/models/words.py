"""Says where two versions part."""

from kbisect.followups.models.divergence import Comparison, Parting
from kbisect.model.result import Divergence
from kbisect.model.target import Target


def about(comparison: Comparison, good: Target, bad: Target, fails: bool) -> str:
    versions = f"{good.name} and {bad.name}"
    given = f"Given the same weights and batch, {versions}"
    if comparison.parting:
        return f"{given} first differ here. {_detail(comparison.parting)}."
    if comparison.obstacle:
        return f"Where {versions} first differ is not known, since {comparison.obstacle}."
    if fails:
        return f"No layer is to blame: on a first batch, {versions} give equal numbers."
    return f"{given} agree on your model. Only first batches were compared, and no later step."


def without_training(bad: Target, model: str) -> str:
    return (
        f"With {bad.name}, this loads your model, and it predicts as before:\n"
        f"  keras.models.load_model({model!r}, compile=False)"
    )


def divergence_of(parting: Parting) -> Divergence:
    layer = parting.layer.name if parting.layer else None
    return Divergence(layer, parting.stage, _detail(parting))


def _detail(parting: Parting) -> str:
    layer = parting.layer
    subject = parting.subject
    good = parting.good
    bad = parting.bad
    where = f"`{layer.name}` ({layer.kind}): " if layer else ""
    match parting.stage:
        case "config":
            verb = "defaults to" if layer and subject in layer.defaults else "is"
            return f"{where}{subject} {verb} {bad}; it was {good}"
        case "weights" if subject == "shapes":
            return f"{where}its weights have the shapes {_shapes(bad)}; they were {_shapes(good)}"
        case "weights":
            return f"{where}it gets other weights from the same file"
        case "output":
            whose = f"{where}its output" if layer else "Its layers agree, but the model's output"
            when = " in training" if subject == "training" else ""
            if good is not None:
                return f"{whose}{when} has the shape {_shapes(bad)}; it was {_shapes(good)}"
            amount = f" by {bad:.1%} of its size" if isinstance(bad, float) and bad < 1 else ""
            agreeing = ", though it agrees outside training" if when else ""
            return f"{whose}{when} differs{amount}{agreeing}"
        case "update":
            return f"{where}the first update moves its weights by {bad:.3g}; it was {good:.3g}"
        case "loss":
            return f"The outputs agree, but the loss is {bad:.6g}; it was {good:.6g}"
    subject = "the metric that averages the loss" if subject == "loss" else subject
    return f"The outputs and the loss agree, but {subject} is {bad:.6g}; it was {good:.6g}"


def _shapes(shapes: object) -> str:
    return ", ".join(map(str, shapes)) if isinstance(shapes, list | tuple) else str(shapes)
