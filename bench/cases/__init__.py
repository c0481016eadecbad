"""Every case, one module for each group.

Packages are imported inside each side's setup, so that a process holds only its own side's.
"""

from bench.cases import (
    diagnostics,
    families,
    fit,
    forces,
    gram,
    large,
    learn,
    learners,
    predict,
    process,
    shapes,
    threads,
)

GROUPS = {
    "grams": gram.CASES,
    "predictions": predict.CASES,
    "fits": fit.CASES,
    "forces": forces.CASES,
    "learning": learn.CASES,
    "processes": process.CASES,
    "learners": learners.CASES,
    "large": large.CASES,
    "threads": threads.CASES,
    "diagnostics": diagnostics.CASES,
    "shapes": shapes.CASES,
    "families": families.CASES,
}
CASES = {case.name: case for group in GROUPS.values() for case in group}
