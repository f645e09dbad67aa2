import ast
import base64
import random
import re
import zipfile

import pytest

from kbisect.agent.wire.excerpts import head, tail
from kbisect.model import secrets
from kbisect.model.privacy import scrub
from kbisect.probe.secret_literals import in_code
from tests.toys import breaks_at

# Like a hash, so only its place gives it away.
SECRET = "a1b2c3d4e5f6a7b8c9d0" * 2
IN_TEXT = """\
ghp_X
login('hf_X')
https://me:X@example.com/simple
https://example.com/data.zip?X-Goog-Signature=X&a=1
https://example.com/v1?key=X
https://example.com/blob?sv=2&sig=X
{"username": "me", "key": "X"}
--api_key X
--password=X
Authorization: Bearer X
!curl -H "X-Api-Key: X" example.com
!curl -u me:X example.com
!wandb login X
%env WANDB_API_KEY=X
%env HF_TOKEN X
export KAGGLE_KEY=X
password: X
Server=db;Password=X;"""
IN_CODE = """\
os.environ['KAGGLE_KEY'] = 'X'
api_token: str = 'X'
PASSWORD   = 'X'
self.apiKey = "X"
os.environ.setdefault('WANDB_API_KEY', 'X')
key = os.getenv("HF_TOKEN", "X")
token = os.environ.get("T") or "X"
headers = {'Authorization': 'Basic X'}
get(url, auth=("me", "X"))
user, password = "me", "X"
def connect(host, secret="X"): pass
parser.add_argument("--token", type=str, default="X")
login("X")
mine = "X"; wandb.login(key=mine)
token = b"X"
token = f"X"
token = \"\"\"X\"\"\".strip()
token = (\\n    "X"\\n)
token = ("abcd1234"\\n    "X")"""


def filled(form):
    return re.sub(r"X(?!-)", SECRET, form).replace("\\n", "\n")


def scrub_code(code):
    return scrub(code, in_code(ast.parse(code), code))


@pytest.mark.parametrize("form", IN_TEXT.splitlines())
def test_hides_secrets_in_any_text(form):
    assert SECRET[:12] not in scrub(filled(form))


@pytest.mark.parametrize("form", IN_CODE.splitlines())
def test_hides_secrets_in_code(form):
    assert SECRET[:12] not in scrub_code(filled(form))


def test_hides_nearly_all_random_strings_that_have_no_name():
    dice = random.Random(0)
    tokens = [base64.urlsafe_b64encode(dice.randbytes(30)).decode() for _ in range(500)]
    assert sum(token in scrub(f"use({token})") for token in tokens) < 25


def test_hides_the_values_of_secret_variables(monkeypatch):
    monkeypatch.setenv("KAGGLE_DATA_PROXY_TOKEN", "plain words")
    assert scrub("it is plain words.") == "it is [hidden]."


def test_hides_home_folders_and_control_codes():
    assert scrub("\x1b[2J/home/me/a.py and /Users/me/b\x07") == "~/a.py and ~/b"


@pytest.mark.parametrize(
    "code",
    [
        "pad_token = '[PAD]'; eos_token = 'endoftext'",
        "tokenizer = load('bert-base-uncased')",
        "token = userdata.get('HF_TOKEN')",
        "login(token=my_token)",
        "batch = data.get(key='input_ids')",
        f"commit = '{SECRET}'; get_file(url, file_hash='{SECRET}')",
        "node('MobileNetV3Small/Conv2D_1/FusedBatchNormV3')",
        "node('ResNet50V2/conv2_block1_0_conv/Conv2D/ReadVariableOp')",
        "node('EfficientNetV2B0_1/block1a_bn_1/AddV2')",
        "Conv2DTranspose3DLayerNormalization(a @ b)",
        "load('/kaggle/input/ResNet50V2/EfficientNetV2B3_224x224.h5')",
    ],
)
def test_leaves_ordinary_code_alone(code):
    assert scrub_code(code) == code


def test_cutting_leaves_no_part_of_a_secret():
    text = f"start\ntoken = {SECRET}\nend"
    for length in range(len(text)):
        for kept in (head(text, length), tail(text, length)):
            assert not re.search("[a-f][0-9]", secrets.hide(kept)), kept


@pytest.mark.slow
def test_a_secret_stays_out_of_all_that_is_shared_and_is_counted(user):
    user.write(".env", "export DATABASE=correct-horse-battery\n")
    probe = f"import os\npassword = '{SECRET}'\nprint(password, os.environ['DATABASE'])\n"
    user.write("probe.py", probe + breaks_at(12, "raise ValueError('x ' * 85 + password)"))

    done = user.finds(12, None, "--command", ". ./.env && python probe.py", name=None)
    user.kbisect("report", "--zip", user.out)

    with zipfile.ZipFile(user.out / "report.zip") as archive:
        shared = b"".join(map(archive.read, archive.namelist())).decode()
    assert not re.search(f"{SECRET[:8]}|correct-horse", shared + done.text)
    assert "The report hides 2 things that may be secret" in done.report
