"""Says where two versions part, and how to get out of the Keras 3 rewrite."""

import re
from dataclasses import replace

from kbisect.core.answer import Blocked, Ends, Searched
from kbisect.core.claims import Pin
from kbisect.core.releases import works
from kbisect.core.rewrite import AroundRewrite
from kbisect.drivers.facts import Facts
from kbisect.followups.models.divergence import Parting
from kbisect.model.observation import Observation
from kbisect.model.options import Options
from kbisect.model.result import Divergence, Findings
from kbisect.report.words import migration
from kbisect.report.words.next_step import command_for
from kbisect.session.parts import Session
from kbisect.store import results
from kbisect.symptoms.base import Symptom
from kbisect.symptoms.failures import happened

GUIDE = "https://keras.io/guides/migrating_to_keras_3/"
_OWN_IMPORT = re.compile(r"(?m)^[ \t]*(import keras\b.*|from keras[. ].*)")
_MOST_IMPORTS = 8


def with_models(findings: Findings, facts: Facts) -> Findings:
    story = findings._story
    first = facts.endings[0]
    if facts.rewrite and isinstance(first, Blocked | Searched):
        story = replace(story, advice=_about_rewrite(facts.rewrite, first, facts.session))
    if facts.loads_uncompiled and first.ends:
        said = (
            f"With {first.ends.bad.name}, this loads your model, and it predicts as before:\n"
            f"  keras.models.load_model({facts.session.options.probe!r}, compile=False)"
        )
        story = replace(story, advice="\n".join(filter(None, [story.advice, said])))
    if not (parted := facts.parted):
        earlier = results.stored_findings(facts.session.folder)
        if earlier and earlier.explanation and earlier.suspects == findings.suspects:
            story = replace(story, parting=earlier._story.parting, gaps=earlier._story.gaps)
            return replace(findings, divergence=earlier.divergence, _story=story)
        return replace(findings, _story=story)
    comparison, versions = parted.comparison, f"{parted.good.name} and {parted.bad.name}"
    if comparison is None:
        run = parted.last_run
        why = (
            f"a run ended before it used one: {happened(run)}"
            if run.failed
            else "the probe uses none"
        )
        return replace(
            findings, _story=replace(story, parting=f"No model was compared, since {why}.")
        )
    given, divergence = f"Given the same weights and batch, {versions}", None
    if parting := comparison.parting:
        divergence = Divergence(
            parting.layer.name if parting.layer else None, parting.stage, _detail(parting)
        )
        said = f"{given} first part here. {divergence.detail}."
    elif comparison.obstacle:
        said = f"Where {versions} part is not known, since {comparison.obstacle}."
    else:
        said = f"{given} agree on your model. Only first batches were compared, and no later step."
    return replace(
        findings, divergence=divergence, _story=replace(story, parting=said, gaps=comparison.gaps)
    )


def _detail(parting: Parting) -> str:
    layer, subject, good, bad = parting.layer, parting.subject, parting.good, parting.bad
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


def _about_rewrite(rewrite: AroundRewrite, ending: Blocked | Searched, session: Session) -> str:
    ends = ending.ends
    first_run = ending.after_rewrite if isinstance(ending, Blocked) else None
    said = ["No single commit of the rewrite can be named."]
    if first_run and (third := _third_way(ending.symptom, first_run, ends.bad_run)):
        said.append(f"Keras {ending.route.new.name} gives something else again: {third}")
    said += _about_newest(rewrite, ends, session.options)
    code = "\n".join(session.here.probe.python)
    runs = [ends.bad_run, *filter(None, [first_run])]
    if changes := migration.what_to_write(code, runs):
        said += ["To move your script to Keras 3:", *(f"  {change}" for change in changes)]
    said += _back_to_keras_2(rewrite, code, session.options)
    return "\n".join([*said, f"Keras's guide to the move is at {GUIDE}"])


def _third_way(symptom: Symptom, run: Observation, bad: Observation) -> str | None:
    here, there = symptom.judge(run), symptom.judge(bad)
    return here.detail if here and there and here.detail != there.detail else None


def _about_newest(rewrite: AroundRewrite, ends: Ends, options: Options) -> list[str]:
    if not rewrite.newest:
        return []
    version, seen = rewrite.newest
    if seen.verdict.value == "bad":
        return [f"Keras {version}, the newest, still behaves like this."]
    if seen.verdict.value != "good" or not works(seen.run, ends.good_run):
        return [
            f"Keras {version}, the newest, does not behave as Keras 2 did: {happened(seen.run)}"
        ]
    return [
        f"Keras {version}, the newest, behaves as Keras 2 did, so install that:",
        f"  {command_for(Pin(((options.project, version),), seen.run), options)}",
        "This finds the fix:",
        f"  {options.suggestion(good=version, bad=ends.bad.name, budget=None)}",
    ]


def _back_to_keras_2(rewrite: AroundRewrite, code: str, options: Options) -> list[str]:
    if not rewrite.heir:
        return ["Keras 2 lives on as tf-keras, with TF_USE_LEGACY_KERAS=1, untested here."]
    # tf-keras requires `tensorflow`, which pip would lay over a tensorflow-cpu.
    install = command_for(rewrite.heir, options).replace(" install ", " install --no-deps ", 1)
    said = [
        "Your script worked with Keras 2, which lives on as tf-keras:",
        f"  {install}",
        "  export TF_USE_LEGACY_KERAS=1",
    ]
    if lines := list(dict.fromkeys(_OWN_IMPORT.findall(code)))[:_MOST_IMPORTS]:
        said.append("and with these imports changed:")
        said += [f"  {line}  ->  {_as_legacy(line)}" for line in lines]
    return said


def _as_legacy(line: str) -> str:
    if re.match(r"import keras(\.[\w.]+)?\s*(#|$)", line):
        return "import tf_keras as keras"
    return line.replace("keras", "tf_keras", 1)
