"""Following the advice in an error, as a user would who pastes it."""

import re
import shlex

import pytest

from topo_motion.errors import ReadError
from topo_motion.recordings.reading import read


def advised(path, cause, **options):
    """The sets of options that the refusal of `path` offers, in its order."""
    with pytest.raises(ReadError, match=cause) as caught:
        read(path, **options)
    message = str(caught.value)
    assert "\n" not in message
    offers = re.findall(r"--(columns|fields|topic) ('[^']*'|\S*[^\s,;])", message)
    return [{name: shlex.split(value)[0]} for name, value in offers]
