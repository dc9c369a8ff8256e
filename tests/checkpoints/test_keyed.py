import pytest

from checkpoints.specimen import FOLDERS, captured, fill, outcome
from fitd.engine.keyed import combine, select
from fitd.engine.state import restore
from saving import open_engine

CONFIG = FOLDERS[-1] / "fitd.toml"


def resumed(states):
    engine = open_engine(CONFIG)
    assert restore(engine, states) == (list(states), [])
    return outcome(engine)


@pytest.fixture(scope="module")
def states():
    return captured(fill(open_engine(CONFIG)))


@pytest.mark.parametrize("cut", [0, 1, 2])
def test_states_that_are_split_and_combined_go_on_as_one(states, cut):
    def shuffled(saved):
        return combine([select(saved, saved["keys"][cut:]), select(saved, saved["keys"][:cut])])

    assert resumed({name: shuffled(saved) for name, saved in states.items()}) == resumed(states)


def test_the_first_state_wins_a_key(states):
    empty = captured(open_engine(CONFIG))
    later = open_engine(CONFIG)
    restore(later, states)
    outcome(later)
    both = {name: combine([empty[name], states[name], saved]) for name, saved in captured(later).items()}
    assert resumed(both) == resumed(states)


def test_a_selection_has_only_its_keys(states):
    before = resumed({name: select(saved, ["rows/ahead"]) for name, saved in states.items()})[0]
    assert before
    assert before == {
        name: result for name, result in resumed(states)[0].items() if name.endswith(" rows/ahead")
    }
