import pytest

from kbisect.model.privacy import scrub

SECRET = "a1" * 18


@pytest.mark.parametrize(
    "text",
    [
        f"ghp_{SECRET}",
        f"login('hf_{SECRET}')",
        f"https://me:{SECRET}@example.com/simple",
        f"os.environ['KAGGLE_KEY'] = '{SECRET}'",
        f'{{"username": "me", "key": "{SECRET}"}}',
        f"--api_key {SECRET}",
        f"Authorization: Bearer {SECRET}",
    ],
)
def test_hides_secrets(text):
    assert SECRET not in scrub(text)


def test_hides_the_values_of_secret_variables(monkeypatch):
    monkeypatch.setenv("KAGGLE_DATA_PROXY_TOKEN", "plain words")
    assert scrub("it is plain words.") == "it is [hidden]."


def test_hides_home_folders_and_control_codes():
    assert scrub("\x1b[2J/home/me/a.py and /Users/me/b\x07") == "~/a.py and ~/b"


@pytest.mark.parametrize(
    "text", ["pad_token = '[PAD]'", "tokenizer = load(name)", "commit " + "ab12" * 10, "a @ b"]
)
def test_leaves_ordinary_code_alone(text):
    assert scrub(text) == text
