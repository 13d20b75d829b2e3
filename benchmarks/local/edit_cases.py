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
        "scores.py",
        "def average(scores):\n    return sum(scores) // len(scores)\n\n\n"
        "def best(scores):\n    return max(scores)\n",
        "average must not round down.",
        ["average([1, 2]) == 1.5"],
        ["average([2, 2, 3, 4]) == 2.75", "best([1, 3]) == 3"],
    ),
    Edit(
        "passwords.py",
        "MINIMUM = 8\n\n\ndef long_enough(password):\n    return len(password) > MINIMUM\n",
        "A password of exactly MINIMUM characters is long enough. Fix long_enough.",
        ["long_enough('x' * 8)", "not long_enough('x' * 7)"],
        ["long_enough('x' * 20)", "MINIMUM == 8"],
    ),
    Edit(
        "urls.py",
        "def is_secure(url):\n    return url.endswith('https://')\n\n\n"
        "def host(url):\n    return url.split('/')[2]\n",
        "is_secure should check the start of the URL.",
        ["is_secure('https://a.b')", "not is_secure('http://a.b')"],
        ["not is_secure('ftp://x')", "host('https://a.b/c') == 'a.b'"],
    ),
    Edit(
        "countdown.py",
        "def countdown(n):\n    return list(range(n, 1, -1))\n",
        "countdown stops too early: it should end with 1.",
        ["countdown(3) == [3, 2, 1]"],
        ["countdown(1) == [1]", "countdown(5) == [5, 4, 3, 2, 1]"],
    ),
    Edit(
        "digits.py",
        'def digit_sum(n):\n    """The sum of the digits of a whole number."""\n    pass\n',
        "Implement digit_sum.",
        ["digit_sum(123) == 6"],
        ["digit_sum(0) == 0", "digit_sum(9009) == 18"],
    ),
    Edit(
        "shapes.py",
        "class Rectangle:\n    def __init__(self, width, height):\n        self.width = width\n"
        "        self.height = height\n\n    def area(self):\n"
        "        return self.width * self.width\n\n    def is_square(self):\n"
        "        return self.width == self.height\n",
        "Rectangle.area uses the width twice. Fix it.",
        ["Rectangle(2, 3).area() == 6"],
        ["Rectangle(5, 1).area() == 5", "Rectangle(2, 2).is_square()"],
    ),
    Edit(
        "letters.py",
        None,
        "Create letters.py with a function reverse(text) that returns the text backwards.",
        ["reverse('abc') == 'cba'"],
        ["reverse('') == ''", "reverse('a b!') == '!b a'"],
    ),
    Edit(
        "picks.py",
        "def first(items):\n    return items[0]\n\n\ndef rest(items):\n    return items[1:]\n",
        "first should return None for an empty list.",
        ["first([]) is None", "first([4, 5]) == 4"],
        ["first([0]) == 0", "rest([1, 2]) == [2]"],
    ),
    Edit(
        "app/timing.py",
        "def hours_to_seconds(hours):\n    return hours * 60\n",
        "Converting hours to seconds gives too small a number.",
        ["hours_to_seconds(2) == 7200"],
        ["hours_to_seconds(0.5) == 1800"],
        {"app/__init__.py": "", "app/names.py": "def title(name):\n    return name.title()\n"},
        "app/**",
    ),
    Edit(
        "search.py",
        "def contains(items, wanted):\n    for item in items:\n        if item == wanted:\n"
        "            return True\n        return False\n",
        "contains only looks at the first item. Fix it.",
        ["contains([1, 2], 2)", "not contains([1, 2], 3)"],
        ["contains('abc', 'c')", "not contains([], 1)"],
    ),
    Edit(
        "checks.py",
        "def is_zero(n):\n    return n == 0\n",
        "Add a function is_negative(n).",
        ["is_negative(-1)", "not is_negative(0)", "is_zero(0)"],
        ["not is_negative(3)", "is_negative(-0.5)"],
    ),
    Edit(
        "rows.py",
        "def to_csv(values):\n    return ','.join(values)\n",
        "to_csv fails on numbers. Convert each value to a string.",
        ["to_csv([1, 'a']) == '1,a'"],
        ["to_csv([]) == ''", "to_csv([2.5, None]) == '2.5,None'"],
    ),
    Edit(
        "mappings.py",
        "def invert(mapping):\n    return {key: value for key, value in mapping.items()}\n",
        "invert should swap the keys and the values.",
        ["invert({'a': 1}) == {1: 'a'}"],
        ["invert({1: 2, 3: 4}) == {2: 1, 4: 3}"],
    ),
    Edit(
        "powers.py",
        "def sum_of_squares(numbers):\n    return sum(n * 2 for n in numbers)\n",
        "Make the test pass.",
        ["sum_of_squares([1, 3]) == 10"],
        ["sum_of_squares([4, 5]) == 41"],
    ),
    Edit(
        "tails.js",
        "function last(list) {\n  return list[list.length];\n}\n\n"
        "function size(list) {\n  return list.length;\n}\n\nmodule.exports = { last, size };\n",
        "last always returns undefined. Fix it.",
        ["last([1, 2, 3]) === 3"],
        ["last(['a']) === 'a'", "size([1]) === 1"],
    ),
    Edit(
        "access.js",
        "const canEdit = (user) => user.admin && user.owner;\n\nmodule.exports = { canEdit };\n",
        "canEdit should allow a user who is an admin or the owner.",
        ["canEdit({ admin: true, owner: false })", "!canEdit({ admin: false, owner: false })"],
        ["canEdit({ admin: false, owner: true })"],
    ),
    Edit(
        "prices.js",
        "function format(price) {\n  return '$' + price;\n}\n\nmodule.exports = { format };\n",
        "format should always show two decimals.",
        ["format(3) === '$3.00'"],
        ["format(1.5) === '$1.50'"],
    ),
    Edit(
        "parity.c",
        "int is_odd(int n) {\n    return n % 2 == 0;\n}\n\n"
        "int next(int n) {\n    return n + 1;\n}\n",
        "is_odd is the wrong way round.",
        ["is_odd(3)", "!is_odd(4)"],
        ["is_odd(7)", "!is_odd(0)", "next(1) == 2"],
    ),
    Edit(
        "total.c",
        "int total(const int *values, int count) {\n    int sum = 0;\n"
        "    for (int i = 0; i < count; i++) {\n        sum = values[i];\n    }\n"
        "    return sum;\n}\n",
        "total returns only the last value instead of the sum.",
        ["total((int[]){1, 2, 3}, 3) == 6"],
        ["total((int[]){5, -5}, 2) == 0"],
    ),
    Edit(
        "greet.sh",
        'hello() {\n  echo "Hello, world"\n}\n\nbye() {\n  echo "Bye, $1"\n}\n',
        "hello should greet its first argument instead of the world.",
        ['"$(hello Jo)" = "Hello, Jo"'],
        ['"$(hello Al)" = "Hello, Al"', '"$(bye Al)" = "Bye, Al"'],
    ),
    Edit(
        "weather.py",
        "def to_fahrenheit(celsius):\n    return celsius * 9 / 5\n",
        "to_fahrenheit forgets to add 32.",
        ["to_fahrenheit(100) == 212"],
        ["to_fahrenheit(-40) == -40", "to_fahrenheit(0) == 32"],
    ),
    Edit(
        "stats.py",
        "def mean(values):\n    return sum(values) / len(values)\n\n\n"
        "def spread(values):\n    return max(values) - min(values)\n",
        "mean should return 0 for an empty list.",
        ["mean([]) == 0", "mean([1, 2]) == 1.5"],
        ["mean([4]) == 4", "spread([1, 5]) == 4"],
    ),
    Edit(
        "calendar_rules.py",
        "def is_leap(year):\n    return year % 4 == 0\n",
        "Fix is_leap: a century is a leap year only if it divides by 400.",
        ["not is_leap(1900)", "is_leap(2000)", "is_leap(2024)"],
        ["not is_leap(2100)", "not is_leap(2023)", "is_leap(1600)"],
    ),
    Edit(
        "bank.py",
        "class Account:\n    def __init__(self, balance):\n        self.balance = balance\n\n"
        "    def withdraw(self, amount):\n        self.balance += amount\n"
        "        return self.balance\n",
        "withdraw adds the amount to the balance. It should take it off.",
        ["Account(10).withdraw(3) == 7"],
        ["Account(5).withdraw(5) == 0"],
    ),
    Edit(
        "slugs.py",
        'def slug(title):\n    return title.replace(" ", "-")\n',
        "slug should strip the title and make it lower case.",
        ['slug(" Big Day ") == "big-day"'],
        ['slug("A b C") == "a-b-c"'],
    ),
    Edit(
        "bounds.py",
        "def clamp(value, low, high):\n    raise NotImplementedError\n",
        "Implement clamp, which keeps value between low and high.",
        ["clamp(9, 0, 5) == 5", "clamp(-1, 0, 5) == 0"],
        ["clamp(3, 0, 5) == 3"],
    ),
    Edit(
        "order.py",
        "def distinct(items):\n    return sorted(set(items))\n",
        "distinct must keep the order in which items first appear.",
        ["distinct([3, 1, 3, 2]) == [3, 1, 2]"],
        ['distinct(["b", "a", "b"]) == ["b", "a"]', "distinct([]) == []"],
    ),
    Edit(
        "pages.py",
        "def page_count(items, size):\n    return items // size\n",
        "page_count should round up, so that a partly filled page counts.",
        ["page_count(11, 5) == 3", "page_count(10, 5) == 2"],
        ["page_count(0, 5) == 0", "page_count(1, 50) == 1"],
    ),
    Edit(
        "tally.py",
        "def count_words(text):\n    counts = {}\n    for word in text.split():\n"
        "        counts[word] = 1\n    return counts\n",
        "count_words always reports 1. Make it count repeats.",
        ['count_words("a b a") == {"a": 2, "b": 1}'],
        ['count_words("x x x") == {"x": 3}'],
    ),
    Edit(
        "names.js",
        "function initials(name) {\n  return name[0];\n}\n\nmodule.exports = { initials };\n",
        "initials should join the first letter of every word.",
        ["initials('Ada King') === 'AK'"],
        ["initials('a b c').toLowerCase() === 'abc'"],
    ),
]
