"""The order of drafts, with a model that copies and has the second choices that it is given."""

from atomic_agent.core.events import ModelReplied
from atomic_agent.core.messages import Assistant, Usage
from atomic_agent.core.model import Rival
from atomic_agent.fusion.direct.excerpts import definitions, entire
from atomic_agent.fusion.direct.prompts import Job
from atomic_agent.fusion.direct.search import Search

FILLER = "    total += 0\n" * 12
CODE = (
    f"def f(items):\n    total = 0\n    for it in items:\n        total -= it\n{FILLER}"
    "    return total\n"
)


async def drafts(goal, rivals, endings, checked=True):
    """`rivals` maps a token of the code to its rival and the odds; `endings` goes on from one."""

    async def ask(request):
        text, stop = f"```python\n{CODE}```", "end"
        if text.startswith(request.opening):
            for chosen, (token, odds) in rivals.items():
                request.rivals.append(Rival(text.index(chosen), chosen, token, odds))
        else:
            (ending,) = [it for token, it in endings.items() if request.opening.endswith(token)]
            text, stop = request.opening + ending, "length"
        return ModelReplied(Assistant(text), "m", Usage(), 0, stop, 0)

    (excerpt,) = definitions(entire("a.py", CODE))
    search = Search(excerpt, Job(goal, checked=checked), ask)
    found = [it for _ in range(12) for it in await search.next()]
    return [it for it in dict.fromkeys(found) if it != CODE]


async def test_the_likeliest_rival_comes_first_and_the_rest_of_the_code_is_kept():
    rivals = {" -=": (" +=", -3), " items:": (" reversed", -5), " it in": (" item", -1)}
    found = await drafts("Fix f.", rivals, {"+=": " it\n    tot", "reversed": "(items):\n  "})
    assert found == [CODE.replace("-=", "+="), CODE.replace(" items:", " reversed(items):")]


async def test_a_new_statement_is_also_tried_before_the_old_one():
    guard = " if not items:\n        return None\n   "
    found = await drafts("Fix f.", {" for": (" if", -3)}, {" if": f"{guard[3:]} x = 1\n  "})
    assert CODE.replace(" for", f"{guard} for") in found


async def test_without_a_check_only_a_rival_that_the_goal_names_is_taken():
    rivals = {" -=": (" +=", -1), " items:": (" reversed", -5)}
    found = await drafts("Go reversed.", rivals, {"reversed": "(items):\n  "}, checked=False)
    assert found == [CODE.replace(" items:", " reversed(items):")]
