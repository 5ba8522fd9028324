"""A short version of the fault campaign: one case for each way that the arm gets stopped."""

import faults
import pytest
from sabotage import CASES

SHORT = (
    "kill controller",
    "freeze twin",
    "kill policy",
    "delay camera",
    "kill recorder",
    "blind",
    "freeze object/pose",
    "corrupt policy/delta",
    "corrupt arm/joint_states",
    "corrupt arm/target",
    "second controller",
    "second policy",
    "reflex",
    "excess force",
    "ctrl-c",
)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(SHORT)))
def test_the_arm_holds_in_time_and_the_cause_is_named(seed, name, tmp_path):
    (case,) = (case for case in CASES if str(case) == name)
    for attempt in range(5):  # the policy decides how long each phase is there to be broken
        (folder := tmp_path / str(attempt)).mkdir()
        outcome = faults.episode(case, seed + 100 * attempt, folder, recover=seed % 5 == 0)
        if outcome.problems or outcome.phase != "unreached":
            break
    assert outcome.phase != "unreached" and not outcome.problems
    assert bool(outcome.cause) == bool(case.cause)
