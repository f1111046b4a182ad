"""The screened lens against the plain formula, on states that are made to fool it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lotinterp.capture import lens
from lotinterp.models.cpu import int8_screen as screen
from lotinterp.models.decoder import Unembedding

ROWS, HIDDEN = 400, 24


@pytest.fixture(autouse=True, scope="module")
def small_screened_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lens, "_CPU_TILE", (16, 32))
        patch.setattr(lens, "_OWN_TILE_ROWS", 30)
        patch.setattr(lens, "_SHORT_LIST_ROWS", 20)
        # The bound is tested on any CPU, however slowly that multiplies integers.
        patch.setattr(screen, "is_supported", lambda weight: True)
        yield


def hostile(seed, gap, outlier):
    """A head in which rows of different scripts nearly or exactly tie, and states that aim at those rows."""
    rng = np.random.default_rng(seed)
    weight = rng.normal(size=(ROWS, HIDDEN)) * rng.lognormal(size=(ROWS, 1)) + outlier * rng.normal(size=HIDDEN)
    scripts = rng.choice(6, ROWS, p=[0.5, 0.25, 0.15, 0.04, 0.03, 0.03])
    longest = np.argsort(-np.linalg.norm(weight - weight.mean(0), axis=1))[:20]
    weight[rng.choice(ROWS, 20, replace=False)] = weight[longest] * (1 + gap * rng.normal(size=(20, HIDDEN)))
    spiked = rng.normal(size=(20, HIDDEN)) + 1000 * np.eye(HIDDEN)[:20]
    aimed = weight[longest] - weight.mean(0)
    states = np.vstack([aimed, -aimed, spiked, 1e-20 * aimed, 1e12 * aimed, np.zeros((1, HIDDEN))])
    return torch.tensor(weight, dtype=torch.float32), scripts, torch.tensor(states, dtype=torch.float32)


cases = st.builds(hostile, st.integers(0, 10_000), st.sampled_from([0, 1e-6, 1e-3, 0.02]), st.sampled_from([0, 30]))


@given(cases, st.sampled_from([0, 10**6]))
def test_the_winners_script_is_that_of_the_plain_formula_but_for_ties(case, expected_states):
    """A small job goes through the short list, and a large one through the screen."""
    weight, scripts, states = case
    screened = lens.ScriptLens(Unembedding([], weight, None), scripts, expected_states)
    # The screen is fitted to other states than those that it then bounds.
    screened.top_scripts(torch.ones(2, HIDDEN))
    logits = states.double() @ weight.double().T
    own = torch.tensor(scripts) == screened.top_scripts(states)[:, None]
    rounding = 1e-6 * states.double().norm(dim=1) * weight.norm(dim=1).max()
    assert (logits.masked_fill(~own, -torch.inf).amax(1) >= logits.amax(1) - rounding).all()
    assert (logits.gather(1, screened.top_tokens(states)[:, None])[:, 0] >= logits.amax(1) - rounding).all()


@given(cases)
def test_the_bounds_hold(case):
    weight, _, states = case
    tiles = weight.split(50)
    low, high = screen.Screen(tiles, states[40:42]).bounds(states)
    exact = torch.stack([(states.double() @ tile.double().T).amax(1) for tile in tiles], dim=1)
    assert ((low <= exact) & (exact <= high)).all()


def test_ties_between_rounded_logits_decide_nothing_in_bfloat16():
    torch.manual_seed(0)
    weight, states = torch.randn(ROWS, HIDDEN).bfloat16(), torch.randn(2000, HIDDEN).bfloat16()
    scripts = np.random.default_rng(0).choice(3, ROWS, p=[0.6, 0.35, 0.05])
    expected = (states.double() @ weight.double().T).argmax(-1)
    assert (scripts[(states @ weight.T).argmax(-1)] != scripts[expected]).sum() > 5
    reader = lens.ScriptLens(Unembedding([], weight, None), scripts)
    assert reader.top_scripts(states).tolist() == scripts[expected].tolist()
    assert reader.top_tokens(states).tolist() == expected.tolist()


def test_a_state_that_is_not_finite_has_no_script():
    weight, scripts, states = hostile(0, 0, 0)
    states[3, 5] = torch.nan
    found = lens.ScriptLens(Unembedding([], weight, None), scripts, expected_states=10**6).top_scripts(states)
    assert (found < 0).nonzero().tolist() == [[3]]
