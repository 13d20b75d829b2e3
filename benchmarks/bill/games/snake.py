"""Snake."""

import random
import sys

STEPS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
KEYS = {"w": "up", "s": "down", "a": "left", "d": "right"}


class Snake:
    def __init__(self, width, height, body, foods):
        self.width, self.height = width, height
        self.body = list(body)
        self._foods = iter(foods)
        self.food = next(self._foods, None)
        self.score = 0
        self.alive = True
        self._last = self._next = STEPS["right"]

    def turn(self, direction):
        dx, dy = STEPS[direction]
        if (-dx, -dy) != self._last:
            self._next = (dx, dy)

    def step(self):
        if not self.alive:
            return
        self._last = dx, dy = self._next
        head = x, y = self.body[0][0] + dx, self.body[0][1] + dy
        rest = self.body if head == self.food else self.body[:-1]
        if head in rest or not (0 <= x < self.width and 0 <= y < self.height):
            self.alive = False
            return
        self.body = [head, *rest]
        if head == self.food:
            self.score += 1
            self.food = next(self._foods, None)

    def render(self):
        marks = {self.food: "*"} | dict.fromkeys(self.body, "o") | {self.body[0]: "@"}
        rows = ([marks.get((x, y), ".") for x in range(self.width)] for y in range(self.height))
        return "\n".join(map("".join, rows))


def main():
    foods = iter(lambda: (random.randrange(20), random.randrange(10)), None)
    game = Snake(20, 10, [(2, 5), (1, 5)], foods)
    print(game.render())
    for line in sys.stdin:
        if line.strip() in KEYS:
            game.turn(KEYS[line.strip()])
        game.step()
        print(game.render(), f"Score: {game.score}", sep="\n")
        if not game.alive:
            break


if __name__ == "__main__":
    main()
