"""Says how to get out of the Keras 3 rewrite."""

import re

from kbisect.core.answer import Finding
from kbisect.core.claims import AroundRewrite, Pin
from kbisect.core.evidence import works
from kbisect.model.options import Options
from kbisect.report.words import commands, migration
from kbisect.session.catalog import Catalog
from kbisect.symptoms.failures import happened

GUIDE = "https://keras.io/guides/migrating_to_keras_3/"
_OWN_IMPORT = re.compile(r"(?m)^[ \t]*(import keras\b.*|from keras[. ].*)")
_MOST_IMPORTS = 8


def ways_out(
    around: AroundRewrite, finding: Finding, code: str, options: Options, catalog: Catalog
) -> str:
    """`code` is the user's."""
    said = _about_first_release(finding)
    said += _about_newest(around, finding, options, catalog)
    runs = [finding.ends.bad_run, *filter(None, [finding.after_rewrite])]
    changes = migration.what_to_write(code, runs)
    if changes:
        said.append("To move your script to Keras 3:")
        said += [f"  {change}" for change in changes]
    said += _back_to_keras_2(around, code, options)
    said.append(f"Keras's guide to the move: {GUIDE}")
    return "\n".join(said)


def _about_first_release(finding: Finding) -> list[str]:
    at_first = finding.after_rewrite and finding.symptom.judge(finding.after_rewrite)
    at_bad = finding.symptom.judge(finding.ends.bad_run)
    if at_first and at_bad and at_first.detail != at_bad.detail:
        return [f"Keras {finding.route.new.name} gives something else again: {at_first.detail}"]
    return []


def _about_newest(
    around: AroundRewrite, finding: Finding, options: Options, catalog: Catalog
) -> list[str]:
    judged = around.at_newest
    if not judged:
        return []
    newest = f"Keras {around.newest}, the newest,"
    if judged.is_bad:
        return [f"{newest} still behaves like this."]
    if not (judged.is_good and works(judged.run, finding.ends.good_run)):
        return [f"{newest} does not behave as Keras 2 did: {happened(judged.run)}"]
    pin = Pin(((options.project, around.newest),), judged.run)
    return [
        f"{newest} behaves as Keras 2 did, so install that:",
        f"  {commands.install(pin, commands.pip_of(options))}",
        "This finds the fix:",
        f"  {commands.find_the_fix(around.newest, finding.ends.bad.name, options, catalog)}",
    ]


def _back_to_keras_2(around: AroundRewrite, code: str, options: Options) -> list[str]:
    if not around.heir:
        return ["Keras 2 lives on as tf-keras, with TF_USE_LEGACY_KERAS=1, untested here."]
    install = commands.install(around.heir, commands.pip_of(options))
    said = [
        "Your script worked with Keras 2, which lives on as tf-keras:",
        # tf-keras requires `tensorflow`, which pip would lay over a tensorflow-cpu.
        "  " + install.replace(" install ", " install --no-deps ", 1),
        "  export TF_USE_LEGACY_KERAS=1",
    ]
    imports = list(dict.fromkeys(_OWN_IMPORT.findall(code)))[:_MOST_IMPORTS]
    if imports:
        said.append("and with these imports changed:")
        said += [f"  {line}  ->  {_as_legacy(line)}" for line in imports]
    return said


def _as_legacy(line: str) -> str:
    if re.match(r"import keras(\.[\w.]+)?\s*(#|$)", line):
        return "import tf_keras as keras"
    return line.replace("keras", "tf_keras", 1)
