"""The conversations of the differential test, which each kind of client holds."""

from agents.recital import recital

SCENARIOS = {"two-turns": ["RED", "BLUE"], "long": ["ESSAY"], "failure": ["FAIL"]}


def scripted_answers(texts, remembers):
    """What the model says at each turn. An agent with no memory shows it only the latest text."""
    return [recital(*texts[0 if remembers else turn : turn + 1]) for turn in range(len(texts))]
