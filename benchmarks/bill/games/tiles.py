"""2048."""

import random
import sys

KEYS = {"w": "up", "s": "down", "a": "left", "d": "right"}


def slide(row):
    tiles, slid, points = [tile for tile in row if tile], [], 0
    while tiles:
        tile = tiles.pop(0)
        if tiles and tiles[0] == tile:
            tile += tiles.pop(0)
            points += tile
        slid.append(tile)
    return slid + [0] * (len(row) - len(slid)), points


def transposed(board):
    return [list(column) for column in zip(*board, strict=True)]


class Game:
    def __init__(self, board, rng):
        self.board = [list(row) for row in board]
        self.score = 0
        self._rng = rng

    def _after(self, direction):
        upright = direction in ("up", "down")
        order = -1 if direction in ("right", "down") else 1
        moves = [slide(row[::order]) for row in (transposed(self.board) if upright else self.board)]
        rows = [row[::order] for row, _ in moves]
        return transposed(rows) if upright else rows, sum(points for _, points in moves)

    def move(self, direction):
        board, points = self._after(direction)
        if board == self.board:
            return False
        self.board, self.score = board, self.score + points
        empty = [(row, x) for row in board for x, tile in enumerate(row) if not tile]
        row, x = self._rng.choice(empty)
        row[x] = 2 if self._rng.random() < 0.9 else 4
        return True

    def won(self):
        return any(tile >= 2048 for row in self.board for tile in row)

    def over(self):
        return all(self._after(direction)[0] == self.board for direction in KEYS.values())


def main():
    game = Game([[2, 0, 0, 0], [0] * 4, [0] * 4, [0, 0, 0, 2]], random.Random())
    for line in sys.stdin:
        if line.strip() in KEYS:
            game.move(KEYS[line.strip()])
        for row in game.board:
            print("".join(f"{tile or '.':>6}" for tile in row))
        if game.won() or game.over():
            break
    print(f"Score: {game.score}")


if __name__ == "__main__":
    main()
