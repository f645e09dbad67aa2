import pytest

from tests.runner.ways import choose


@pytest.fixture
def user(user):
    user.own_cache()
    user.env["HOME"] = str(user.write("../home/.profile", "").parent.resolve())
    del user.env["KERAS_HOME"]
    return user


@pytest.fixture(params=["view", "listener"])
def way(request, user):
    return choose(request.param, user)


@pytest.fixture(params=["view", "listener", "hooks"])
def any_way(request, user):
    return choose(request.param, user)
