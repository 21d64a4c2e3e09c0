import json
import math
import os
from pathlib import Path

import pytest
from pendulum import period

SMALL_SWING = 2 * math.pi * math.sqrt(1 / 9.80665)


def test_a_small_swing_follows_huygens():
    assert period(1, 0.001) == pytest.approx(SMALL_SWING, rel=1e-10)


def test_a_right_angle_matches_the_closed_form():
    elliptic_k = math.gamma(1 / 4) ** 2 / (4 * math.sqrt(math.pi))
    assert period(1, 90) == pytest.approx(SMALL_SWING * 2 * elliptic_k / math.pi, rel=1e-12)


def test_four_times_the_length_doubles_the_period():
    assert period(4, 60) == pytest.approx(2 * period(1, 60), rel=1e-12)


def test_wider_swings_take_longer():
    amplitudes = [10, 45, 90, 170]
    seconds = period(2, amplitudes).tolist()
    assert seconds == sorted(set(seconds))
    if "RESULT" in os.environ:  # what the page and the notebook must agree with
        Path(os.environ["RESULT"]).write_text(json.dumps({"periods": dict(zip(amplitudes, seconds))}))
