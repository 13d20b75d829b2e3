import os

import pytest
from support.extremes import PAST, attempt


@pytest.mark.parametrize("name", PAST)
def test_far_past_its_limit_an_input_is_refused_in_a_few_words(machine, name):
    said = attempt(machine, PAST[name])
    assert PAST[name].sign in said
    assert "Traceback" not in said and "MemoryError" not in said and len(said) < 50_000


def test_a_pipe_in_place_of_the_configuration_is_not_waited_for(machine):
    (machine.state / "config.toml").unlink()
    os.mkfifo(machine.state / "config.toml")
    ended = machine.turn()
    assert ended.code == 2 and "not a regular file" in ended.err
