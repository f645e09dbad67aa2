"""Compares the probe's models in two versions, to find the layer at which those part."""

from dataclasses import asdict

from kbisect.core.answer import Answer, Ends, Finding
from kbisect.followups.models import divergence, words
from kbisect.followups.models.examined import Examined
from kbisect.followups.models.uncompiled import works_without_training
from kbisect.model.events import Step
from kbisect.model.observation import FIRST_SEED, Limits
from kbisect.model.records import load
from kbisect.model.report import LayersPlot, Part, Position, Prose, Section, paragraphs
from kbisect.model.target import Target
from kbisect.session.opening import Session
from kbisect.session.tester import Condition, Request, Tester
from kbisect.symptoms import bounds

_EXAMINING = Condition("examined", hooks=("models",))


def unasked(answer: Answer, session: Session) -> Part | None:
    """For a saved model, across the rewrite, and with `explain`."""
    if answer.rewrite:
        return follow(answer, session)
    is_wanted = session.here.probe.is_model or "explain" in session.options.follow_ups
    if is_wanted and answer.found and answer.found[0].ends.bad_run.backend:
        return follow(answer, session)
    return None


def follow(answer: Answer, session: Session) -> Part:
    finding = answer.findings[0] if answer.rewrite else answer.found[0]
    probe = session.here.probe
    part = Part("models", keys={"divergence": None})
    # Such a run ends before its model is there, and its error says more than a comparison would.
    fails_early = finding.ends.bad_run.failed and (answer.rewrite or probe.is_model)
    if not fails_early:
        session.notes(Step("Comparing your model layer by layer."))
        good, bad = (finding.ends.good, finding.ends.bad) if answer.rewrite else finding.sides
        _compare(good, bad, finding, session.tester, part)
    elif probe.is_model and works_without_training(finding.ends, probe, session.tester):
        said = words.without_training(finding.ends.bad, session.options.probe or "")
        part.screen.append(Section(Position.MORE, paragraphs(said)))
    return part


def _compare(good: Target, bad: Target, finding: Finding, tester: Tester, part: Part) -> None:
    at_bad = _examined(bad, finding.ends, tester)
    at_good = _examined(good, finding.ends, tester) if at_bad else []
    if not at_good:
        return
    comparison = divergence.compare(at_good, at_bad)
    where = words.divergence_of(comparison.parting) if comparison.parting else None
    said = Prose(words.about(comparison, good, bad, finding.ends.bad_run.failed))
    part.keys["divergence"] = asdict(where) if where else None
    part.screen.append(Section(Position.ANSWER, [said]))
    part.report.append(Section(Position.ANSWER, [said]))
    if comparison.gaps:
        plot = LayersPlot(comparison.gaps, where.layer if where else None)
        part.report.append(Section(Position.MORE, [plot]))


def _examined(target: Target, ends: Ends, tester: Tester) -> list[Examined]:
    limits = Limits(timeout=bounds.last_resort_timeout(ends.good_run, ends.bad_run))
    request = Request(target, limits, is_evidence=False, seed=FIRST_SEED, condition=_EXAMINING)
    (run,) = tester.observe([request])
    return [load(Examined, model) for model in run.hooks.get("models", ())]
