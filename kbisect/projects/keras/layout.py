"""The layout that the repositories of Keras, tf-keras and keras-hub share."""

import re

NEVER_SHIPS = re.compile(
    r"(\.[^/]+|benchmarks|docs?|examples|guides|integration_tests|shell|tests|third_party)/"
    r"|(\.[^/]+|[^/]+\.(md|cff)|LICENSE|codecov\.yml|WORKSPACE"
    r"|conftest\.py|api_gen\.py)$"
    r"|(.*/)?([^/]*_test\.py|BUILD|[^/]+\.(bzl|pbtxt))$"
    r"|(tf_)?keras/(integration_test|kokoro|tools)/"
)
