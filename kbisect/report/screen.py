"""The last screen: what broke, which commit did it, whether it is fixed, and what to type now."""

from collections.abc import Sequence

from kbisect.core.answer import Answer, Finding, NoDifference
from kbisect.history import hunks
from kbisect.model.options import PRACTICE_TAG
from kbisect.model.report import Block, Code, Heading, Position, Prose, Section, paragraphs
from kbisect.model.units import listing, plural
from kbisect.probe.model import Probe
from kbisect.report.bugs import Bug, bugs_of
from kbisect.report.words import advice, commands, culprits, evidence, releases, rewrite, suites
from kbisect.report.words.commands import Invocation
from kbisect.session.catalog import Targets
from kbisect.session.opening import Session
from kbisect.symptoms.failures import shorten

MAINTAINERS = "maintainers"  # the name of the section that sends the user to them
_MOST_TESTS = 3
_MOST_SUSPECTS = 40
_BUGS_THAT_FIT = 2  # on one screen


def sections(
    answer: Answer, notes: Sequence[str], session: Session, targets: Targets
) -> list[Section]:
    bugs = bugs_of(answer)
    shown = [
        Section(Position.TOP, _changes(answer, targets), name="changes"),
        Section(Position.TOP, list(map(Prose, notes))),
    ]
    tally = suites.tally_of(answer)
    if tally and answer.releases:
        shown.append(Section(Position.TOP, [suites.by_release(answer.found, answer.releases)]))
    if tally:
        summary = suites.summary(tally, answer.found, targets.noun)
        shown.append(Section(Position.ANSWER, [Heading(summary)]))
    elif len(bugs) > 1:
        shown.append(Section(Position.ANSWER, [Heading(f"{len(bugs)} things changed.")]))

    if not bugs:
        said = _without_findings(answer, Invocation.of(session))
        shown.append(Section(Position.ANSWER, [Heading(said.headline), *paragraphs(said.text)]))
    for bug in bugs:
        shown.append(Section(Position.ANSWER, _bug(bug, answer, session, targets)))
    if len(bugs) > _BUGS_THAT_FIT:
        shown.append(Section(Position.ANSWER, [Code("\n".join(map(_in_one_line, bugs)))]))

    shown.append(Section(Position.MORE, _what_now(answer, session)))
    is_open = any(releases.is_open(bug.main, answer.releases) for bug in bugs)
    is_practice = session.options.bad == PRACTICE_TAG
    if is_open and not (answer.rewrite or is_practice):
        tell = Prose("To tell the maintainers, paste that file into an issue on GitHub.")
        shown.append(Section(Position.END, [tell], name=MAINTAINERS))
    return shown


def _without_findings(answer: Answer, user: Invocation) -> advice.Advice:
    if isinstance(answer.compared, NoDifference):
        return advice.about_ends(answer.compared, user)
    return advice.when_paused((), "")


def _changes(answer: Answer, targets: Targets) -> list[Block]:
    main = answer.findings[0] if answer.findings else None
    if not (targets.repository and main and main.culprit):
        return []
    commit = main.culprit.commit
    pieces = hunks.most_telling(targets.repository, commit.id, answer.trace)
    which = " in code that your script ran" if any(piece.ran for piece in pieces) else ""
    return [Heading(f"What {commit.name} changed{which}:"), Code(hunks.joined(pieces), "diff")]


def what_broke(findings: Sequence[Finding], probe: Probe) -> list[Block]:
    main = findings[0]
    blocks: list[Block] = [
        Prose("Symptom:", evidence.what_broke(finding.symptom, finding.ends.bad_run))
        for finding in findings[:_MOST_TESTS]
    ]
    if len(findings) > _MOST_TESTS:
        blocks.append(Prose(f"And {plural(len(findings) - _MOST_TESTS, 'more test')}."))
    line = evidence.own_line(main.symptom, main.ends.bad_run, probe)
    if line:
        blocks.append(Prose("In your code:", line))
    return blocks


def _bug(bug: Bug, answer: Answer, session: Session, targets: Targets) -> list[Block]:
    finding = bug.main
    culprit = finding.culprit
    records = session.journal.current()
    user = Invocation.of(session)
    blocks = what_broke(bug.findings, session.here.probe)
    if not culprit:
        said = advice.without_culprit(finding, targets.noun, user.options, records)
        blocks += [Heading(said.headline), *suspects(finding, targets), *culprits.forms(finding)]
        return blocks + paragraphs(said.text)

    blocks.append(Heading(culprits.naming(finding, culprit, targets.noun)))
    if targets.repository:
        blocks.append(Code(culprit.commit.subject))
    blocks += culprits.links(culprit.commit, targets.repository)[:1]
    blocks += culprits.forms(finding)
    lines = []
    if finding is answer.findings[0]:
        earlier = (other for other in answer.findings if other.is_earlier)
        lines += [culprits.earlier_change(other, targets.noun) for other in earlier]
    if len(answer.found) == 1 or finding.certainty.flaky or finding is answer.findings[0]:
        lines.append(culprits.certainty(finding, culprit, targets.noun, records))
    lines.append(releases.is_it_fixed(finding, answer.releases, user.options.project))
    if finding.ends.only_good_fails:
        lines.append(advice.if_swapped(finding.ends, user))
    elif culprit.commit.kind == "release":
        lines.append(culprits.after_release(finding, culprit, user, records))
    return blocks + paragraphs("\n".join(filter(None, lines)))


def suspects(finding: Finding, targets: Targets) -> list[Block]:
    if not (finding.outcome == "range" and finding.positions):
        return []
    listed = map(targets.target, finding.suspects[:_MOST_SUSPECTS])
    lines = [f"{commit.name} {shorten(commit.subject, 64)}" for commit in listed]
    if len(finding.suspects) > len(lines):
        lines.append(f"and {len(finding.suspects) - len(lines):,} more")
    return [Code("\n".join(lines))]


def _in_one_line(bug: Bug) -> str:
    names = [
        suites.name_of(finding) or shorten(finding.symptom.description, 60)
        for finding in bug.findings
    ]
    blamed = bug.main.culprit.commit.name if bug.main.culprit else "still open"
    return f"{blamed:12}  {listing(names, _MOST_TESTS)}"


def _what_now(answer: Answer, session: Session) -> list[Block]:
    options = session.options
    if answer.rewrite:
        code = "\n".join(session.here.probe.python)
        main = answer.findings[0]
        return paragraphs(rewrite.ways_out(answer.rewrite, main, code, options, session.catalog))
    if not answer.releases:
        return []
    is_upgrade = releases.is_upgrade(answer.found[0], answer.releases)
    blocks = releases.what_to_install(answer.releases, is_upgrade, commands.pip_of(options))
    requirement = releases.requirement(answer.releases, options.project)
    if requirement and suites.tally_of(answer):
        blocks.append(Prose("For your requirements:", requirement))
    return blocks
