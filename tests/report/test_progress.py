import sys

import pexpect
import pytest

from tests.toys import breaks_at

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("notebook", [False, True])
def test_redraws_in_a_terminal_but_not_in_a_notebooks_pty(user, notebook):
    first_in_between = "0 < keras.N < 12 and not os.listdir(os.environ['SIGNALS'])"
    slow = "print('halfway', 'there'); time.sleep(1.5); open(os.environ['SIGNALS'] + '/once', 'w')"
    user.write(
        "probe.py", f"import os, time, keras\nif {first_in_between}:\n    {slow}\n{breaks_at(7)}"
    )
    env = {**user.env, "TERM": "xterm", **({"COLAB_RELEASE_TAG": "1"} if notebook else {})}
    env.pop("NO_COLOR", None)
    arguments = ["-m", "kbisect", *map(str, user.arguments())]

    shown = pexpect.spawn(sys.executable, arguments, 120, cwd=user.folder, env=env).read().decode()

    assert "12 commits left, about" in shown
    assert (
        ("halfway there" in shown) == ("\x1b[32m+N = 7" in shown) == ("\x1b" in shown) != notebook
    )
