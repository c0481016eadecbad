"""Files of format 1, with the answers that they gave when they were written. Never rewrite them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import opkern as ok
from support.saved_models import answers

FOLDER = Path(__file__).with_name("format-1")
RECORD = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RECORD["answers"])
def test_the_answers_are_still_the_same(name):
    found = answers(ok.load(FOLDER / f"{name}.opkern"), np.array(RECORD["queries"]))
    np.testing.assert_allclose(found, RECORD["answers"][name], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("name", RECORD["answers"])
def test_pickles_of_the_same_models_still_load(name):
    """Kernels that hold a function can only be pickled."""
    model = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    found = answers(model, np.array(RECORD["queries"]))
    np.testing.assert_allclose(found, RECORD["answers"][name], rtol=1e-8, atol=1e-10)
