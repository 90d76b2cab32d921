"""Rollback between two peers, whose inputs reach each other late.

Each peer steps at once, guessing that the other still holds the same keys. When a guess turns out wrong, it
restores the snapshot of that frame and steps again up to the present.
"""

import random

import jostle

FRAMES = 300
MOST_DELAY = 8  # frames
IDLE = (0, 0, False)  # the stick's x and y, and whether the player throws a ball


class Game:
    def __init__(self):
        self.world = world = jostle.World()
        world.add_body(jostle.Plane())
        world.add_bodies(jostle.Box(1, 1, 1), position=[(0, 0, z + 0.5) for z in range(5)], mass=2)
        self.players = world.add_bodies(jostle.Sphere(0.5), position=[(-3, 0, 0.5), (3, 0, 0.5)], mass=5)

    def advance(self, inputs):
        for player, (x, y, throws) in zip(self.players, inputs, strict=True):
            player.apply_force((30 * x, 30 * y, 0))
            if throws:
                hand = player.position + (0, 0, 1)  # noqa: RUF005
                self.world.add_body(jostle.Sphere(0.2), position=hand, velocity=(0, 0, 5) - 2 * hand)
        self.world.step()


class Peer:
    def __init__(self, seat):
        self.seat, self.game, self.frame = seat, Game(), 0
        self.mine, self.theirs = [], []  # the inputs that are known, by frame
        self.open = {}  # frames that rest on a guess: the snapshot before each, and the guess
        self.replayed = 0

    def play(self, keys):
        self.mine.append(keys)
        self._simulate(self.frame)
        self.frame += 1

    def receive(self, keys):
        """The other's input for the next frame in order."""
        frame = len(self.theirs)
        self.theirs.append(keys)
        snapshot, guess = self.open.pop(frame, (None, keys))
        if guess != keys:
            self.game.world.restore(snapshot)
            for again in range(frame, self.frame):
                self._simulate(again)
                self.replayed += 1

    def _simulate(self, frame):
        if frame < len(self.theirs):
            theirs = self.theirs[frame]
        else:
            theirs = (*self.theirs[-1][:2], False) if self.theirs else IDLE
            self.open[frame] = self.game.world.snapshot(), theirs
        self.game.advance((self.mine[frame], theirs) if self.seat == 0 else (theirs, self.mine[frame]))


def main():
    chance = random.Random(1)
    peers, held = [Peer(0), Peer(1)], [IDLE, IDLE]
    wires = [[], []]  # toward each peer: the frame of arrival, and the input
    truth = Game()  # what both would see with no delay
    for frame in range(FRAMES + MOST_DELAY):
        if frame < FRAMES:
            for seat, peer in enumerate(peers):
                stick = [chance.randint(-1, 1) for _ in "xy"] if chance.random() < 0.1 else held[seat][:2]
                held[seat] = (*stick, chance.random() < 0.02)
                peer.play(held[seat])
                wires[1 - seat].append((frame + chance.randint(2, MOST_DELAY), held[seat]))
            truth.advance(held)
        for peer, wire in zip(peers, wires, strict=True):
            while wire and wire[0][0] <= frame:
                peer.receive(wire.pop(0)[1])

    print(f"no delay: checksum {truth.world.checksum():016x}, {len(truth.world.bodies)} bodies")
    for peer in peers:
        checksum = peer.game.world.checksum()
        print(f"peer {peer.seat}:   checksum {checksum:016x}, {peer.replayed} frames replayed")
        assert checksum == truth.world.checksum()


if __name__ == "__main__":
    main()
