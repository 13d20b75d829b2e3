"""One-function edits, written by a model. The executor's prompts were not tuned on these."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

CHECKS = {
    ".py": "python -m pytest -q -p no:cacheprovider",
    ".js": "node --test",
    ".c": "cc -o /tmp/t$$ test_it.c && /tmp/t$$",
    ".sh": "bash -ex test_it.sh",
}


@dataclass
class Edit:
    path: str
    source: str | None  # None: a new file
    goal: str
    shown: list[str]  # conditions that the check asserts
    hidden: list[str]
    others: dict[str, str] = field(default_factory=dict)
    glob: str | None = None

    @property
    def scope(self):
        return [self.glob or self.path]

    @property
    def check(self):
        return CHECKS[PurePosixPath(self.path).suffix]

    def project(self, conditions):
        own = {} if self.source is None else {self.path: self.source}
        return own | self.others | self.test(conditions)

    def test(self, conditions):
        def each(form):
            return "".join(form.format(it) for it in conditions)

        match PurePosixPath(self.path).suffix:
            case ".py":
                opening = f"from {self.path[:-3].replace('/', '.')} import *\n\n\ndef test_it():\n"
                return {"test_it.py": opening + each("    assert {}\n")}
            case ".js":
                opening = "const assert = require('assert');\n"
                opening += f"Object.assign(globalThis, require('./{self.path}'));\n"
                return {"it.test.js": opening + each("assert({});\n")}
            case ".c":
                opening = f'#include <assert.h>\n#include "{self.path}"\nint main(void) {{\n'
                return {"test_it.c": opening + each("    assert({});\n") + "}\n"}
            case _:
                return {"test_it.sh": f". ./{self.path}\n" + each("test {}\n")}


EDITS = [
    Edit(
        "inventory.py",
        "def in_stock(stock, item):\n    return stock.get(item, 0) >= 0\n\n\n"
        "def restock(stock, item, amount):\n    stock[item] = stock.get(item, 0) + amount\n",
        "in_stock should be true only when at least one is left.",
        ["not in_stock({'a': 0}, 'a')", "in_stock({'a': 1}, 'a')"],
        ["not in_stock({}, 'b')", "in_stock({'b': 9}, 'b')"],
    ),
    Edit(
        "geometry.py",
        "def triangle_area(base, height):\n    return base * height\n\n\n"
        "def square_area(side):\n    return side * side\n",
        "Fix triangle_area.",
        ["triangle_area(4, 3) == 6"],
        ["triangle_area(5, 3) == 7.5", "square_area(3) == 9"],
    ),
    Edit(
        "files.py",
        "def extension(name):\n    return name.split('.')[1]\n",
        "extension should return what follows the last dot.",
        ["extension('a.tar.gz') == 'gz'", "extension('b.py') == 'py'"],
        ["extension('x.y.z.txt') == 'txt'"],
    ),
    Edit(
        "numbers_.py",
        "def product(values):\n    result = 0\n    for value in values:\n"
        "        result *= value\n    return result\n",
        "product always returns 0. Fix it.",
        ["product([2, 3]) == 6"],
        ["product([]) == 1", "product([4, 5, 2]) == 40"],
    ),
    Edit(
        "nested.py",
        'def flatten(rows):\n    """One list with the items of all rows."""\n'
        "    raise NotImplementedError\n",
        "Implement flatten.",
        ["flatten([[1], [2, 3]]) == [1, 2, 3]"],
        ["flatten([]) == []", "flatten([[], ['a']]) == ['a']"],
    ),
    Edit(
        "line.py",
        "class Line:\n    def __init__(self, people):\n        self.people = list(people)\n\n"
        "    def join(self, person):\n        self.people.append(person)\n\n"
        "    def serve(self):\n        return self.people.pop()\n",
        "Line.serve must take the person at the front, not the back.",
        ["Line(['a', 'b']).serve() == 'a'"],
        ["[(it := Line('xyz')).serve(), it.serve()] == ['x', 'y']"],
    ),
    Edit(
        "units.py",
        None,
        "Create units.py with a function km_to_m(km) that converts kilometres to metres.",
        ["km_to_m(2) == 2000"],
        ["km_to_m(0.5) == 500"],
    ),
    Edit(
        "emails.py",
        "def normalize(address):\n    return address.lower()\n\n\n"
        "def domain(address):\n    return address.split('@')[1]\n",
        "normalize should also remove surrounding whitespace.",
        ["normalize(' A@B.c ') == 'a@b.c'"],
        ["normalize('\\tX@y.Z\\n') == 'x@y.z'", "domain('a@b') == 'b'"],
    ),
    Edit(
        "shop/tax.py",
        "RATE = 0.25\n\n\ndef gross(net):\n    return net - net * RATE\n",
        "gross subtracts the tax instead of adding it.",
        ["gross(100) == 125"],
        ["gross(8) == 10"],
        {"shop/__init__.py": "", "shop/names.py": "def title(name):\n    return name.title()\n"},
        "shop/*.py",
    ),
    Edit(
        "tally.py",
        "def tally(words):\n    counts = {}\n    for word in words:\n"
        "        counts[word] = 1\n    return counts\n",
        "tally should count how often each word occurs.",
        ["tally(['a', 'b', 'a']) == {'a': 2, 'b': 1}"],
        ["tally(['x'] * 3) == {'x': 3}", "tally([]) == {}"],
    ),
    Edit(
        "signs.py",
        "def negate(x):\n    return -x\n",
        "Add a function cube(x) that returns x to the third power.",
        ["cube(2) == 8", "negate(1) == -1"],
        ["cube(-3) == -27"],
    ),
    Edit(
        "clock.py",
        "def hhmm(minutes):\n    return f'{minutes // 60}:{minutes % 60}'\n",
        "hhmm should pad the minutes to two digits.",
        ["hhmm(65) == '1:05'"],
        ["hhmm(600) == '10:00'", "hhmm(59) == '0:59'"],
    ),
    Edit(
        "ranges.py",
        "def between(x, low, high):\n    return low < x or x < high\n",
        "between should be true only if x is from low to high, both included.",
        ["between(1, 1, 3)", "between(3, 1, 3)", "not between(4, 1, 3)"],
        ["not between(0, 1, 3)", "between(2, 1, 3)"],
    ),
    Edit(
        "gaps.py",
        "def distance(a, b):\n    return a - b\n",
        "The tests fail. Fix the code.",
        ["distance(2, 5) == 3", "distance(5, 2) == 3"],
        ["distance(-4, 4) == 8"],
    ),
    Edit(
        "lists.js",
        "function evens(list) {\n  return list.filter((n) => n % 2 === 1);\n}\n\n"
        "function head(list) {\n  return list[0];\n}\n\nmodule.exports = { evens, head };\n",
        "evens returns the odd numbers. Fix it.",
        ["evens([1, 2, 4]).join() === '2,4'"],
        ["evens([0, 3]).join() === '0'", "head([7]) === 7"],
    ),
    Edit(
        "people.js",
        "const fullName = (person) => {\n  return person.first + person.last;\n};\n\n"
        "module.exports = { fullName };\n",
        "fullName needs a space between the first and the last name.",
        ["fullName({ first: 'A', last: 'B' }) === 'A B'"],
        ["fullName({ first: 'Jo', last: 'Li' }) === 'Jo Li'"],
    ),
    Edit(
        "sorting.js",
        "function ascending(numbers) {\n  return [...numbers].sort();\n}\n\n"
        "module.exports = { ascending };\n",
        "ascending must sort numerically, not alphabetically.",
        ["ascending([10, 9, 1]).join() === '1,9,10'"],
        ["ascending([-1, 100, 20]).join() === '-1,20,100'"],
    ),
    Edit(
        "least.c",
        "int twice(int x) {\n    return 2 * x;\n}\n\n"
        "int smaller(int a, int b) {\n    if (a > b) {\n        return a;\n    }\n"
        "    return b;\n}\n",
        "smaller returns the larger of its arguments. Fix it.",
        ["smaller(1, 2) == 1", "smaller(5, 3) == 3"],
        ["smaller(-2, -2) == -2", "twice(4) == 8"],
    ),
    Edit(
        "length.c",
        "int length(const char *text) {\n    int n = 1;\n    while (*text++) {\n        n++;\n"
        "    }\n    return n;\n}\n",
        "length is one too large.",
        ['length("abc") == 3'],
        ['length("") == 0'],
    ),
    Edit(
        "sums.sh",
        "plus() {\n  echo $(($1 - $2))\n}\n\nminus() {\n  echo $(($1 - $2))\n}\n",
        "plus should add its two arguments.",
        ['"$(plus 2 3)" = 5'],
        ['"$(plus 10 1)" = 11', '"$(minus 3 1)" = 2'],
    ),
]
