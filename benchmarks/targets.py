"""Prints targets beside their figures."""

import sys


def judge(targets):
    """Takes (name, figure, relation, limit) for each target. Exits with 1 if one is missed."""
    missed = 0
    for name, figure, relation, limit in targets:
        met = figure >= limit if relation == ">=" else figure <= limit
        missed += not met
        print(f"{'met   ' if met else 'MISSED'} {name}: {figure:.3g} ({relation} {limit})")
    sys.exit(bool(missed))
