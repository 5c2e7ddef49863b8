"""What every scripted model says.

Frameworks wrap a message in prompts of their own, so the model listens only for cues, which are
words in capitals. It answers in lower case, so an answer that is quoted back to it holds no cue.
"""

import re

CUE = re.compile(r"\b(?:RED|BLUE|ESSAY|FAIL|ASK|OSLO)\b")

FAILURE = "the model is out of order"

# These show a gateway that merges repeats, trims white space, adds separators or garbles UTF-8.
AWKWARD_TOKENS = [" ha", "ha", "ha", " ", "caf", "é", "\n\n", "日本", "🙂"]
ESSAY = [token for line in range(100) for token in (*AWKWARD_TOKENS, f"#{line}")]
ESSAY[0] = "Ha"  # several frameworks strip an answer's ends


class ModelError(Exception):
    pass


def cues(texts):
    return [cue for text in texts for cue in CUE.findall(text)]


def recite(texts):
    """The tokens that answer the user's texts so far. They show what the agent remembers."""
    heard = cues(texts)
    if "FAIL" in heard:
        raise ModelError(FAILURE)
    if "ESSAY" in heard:
        return ESSAY
    return ["You ", "sa", "id: ", ", then ".join(heard).lower() or "nothing"]


def recital(*texts):
    return "".join(recite(texts))
