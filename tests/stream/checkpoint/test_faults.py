"""The short form of `python -m benchmarks faults`."""

import random
import sys

import pytest

from benchmarks.faults import FAULTS, disturbed_and_not
from tests.support.kafka import local_broker


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's files")
def test_faults_change_no_figure_and_no_prediction(tmp_path):
    chance = random.Random(1)
    tested_elsewhere = ("kill_broker", "terminate_evaluator", "hang_model", "damage_cache")
    faults = [fault for fault in FAULTS if fault not in tested_elsewhere]
    chance.shuffle(faults)
    with local_broker() as broker:
        found, wanted = disturbed_and_not(broker, tmp_path, faults, chance)
    assert found[0] == wanted[0]
    assert found[1].splitlines() == wanted[1].splitlines()
