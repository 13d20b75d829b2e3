"""Minesweeper."""

import random
import sys


class Field:
    def __init__(self, width, height, mines):
        self.width, self.height = width, height
        self.mines = set(mines)
        self.opened, self.flags = set(), set()
        self.state = "playing"

    def _around(self, x, y):
        columns = range(max(x - 1, 0), min(x + 2, self.width))
        return {(a, b) for a in columns for b in range(max(y - 1, 0), min(y + 2, self.height))}

    def flag(self, x, y):
        if self.state == "playing" and (x, y) not in self.opened:
            self.flags ^= {(x, y)}

    def reveal(self, x, y):
        todo = [(x, y)] if self.state == "playing" else []
        while todo:
            cell = todo.pop()
            if cell not in self.opened and cell not in self.flags:
                self.opened.add(cell)
                if not (near := self._around(*cell)) & self.mines:
                    todo += near
        if self.opened & self.mines:
            self.state = "lost"
        elif len(self.opened) + len(self.mines) == self.width * self.height:
            self.state = "won"

    def _mark(self, cell):
        if cell not in self.opened:
            return "F" if cell in self.flags else "#"
        return "*" if cell in self.mines else str(len(self._around(*cell) & self.mines) or ".")

    def render(self):
        rows = ([self._mark((x, y)) for x in range(self.width)] for y in range(self.height))
        return "\n".join(map("".join, rows))


def main():
    field = Field(9, 9, random.sample([(x, y) for x in range(9) for y in range(9)], 10))
    print(field.render())
    for line in sys.stdin:
        match line.split():
            case ["r" | "f" as action, x, y] if x in "012345678" and y in "012345678":
                (field.reveal if action == "r" else field.flag)(int(x), int(y))
        print(field.render())
        if field.state != "playing":
            print(f"You {field.state}.")
            break


if __name__ == "__main__":
    main()
