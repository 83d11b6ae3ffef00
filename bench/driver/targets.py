"""The kinds of target. A peer is named by the start of its entries' names, and its best entry counts."""

from .model import AZCONN, CONTROL, MIB, Score, Scores, Target, Verdict
from .server import BURST_SECONDS

MEMORY_LIMIT = 64 * MIB


def _entries(scores: Scores, peers: tuple[str, ...]) -> list[Score]:
    return [score for name, score in scores.items() if name.startswith(peers) and not name.endswith(CONTROL)]


def _speed_up(scores: Scores, peers: tuple[str, ...]) -> float:
    return scores[AZCONN].rate / max(score.rate for score in _entries(scores, peers))


def faster(goal: float, *peers: str) -> Target:
    def judge(scores: Scores) -> Verdict:
        ratio = _speed_up(scores, peers)
        return Verdict(
            f"speed beside {' and '.join(peers)}", f"{goal:g}×", f"{ratio:.2f}×", ratio >= goal, (ratio, goal)
        )

    return judge


def faster_or_unslowed(goal: float, peers: tuple[str, ...], share: float, undelayed: str) -> Target:
    def judge(scores: Scores) -> Verdict:
        ratio, kept = _speed_up(scores, peers), scores[AZCONN].rate / scores[undelayed].rate
        return Verdict(
            "speed beside the best peer, or its own with no delay",
            f"{goal:g}× or {share:.0%}",
            f"{ratio:.2f}×, {kept:.0%}",
            ratio >= goal or kept >= share,
            (ratio, goal),
        )

    return judge


def cpu_at_most(goal: float, peer: str) -> Target:
    def judge(scores: Scores) -> Verdict:
        ratio = scores[AZCONN].cpu / min(score.cpu for score in _entries(scores, (peer,)))
        return Verdict(f"CPU beside {peer}", f"at most {goal:g}×", f"{ratio:.2f}×", ratio <= goal)

    return judge


def share_of_limit(goal: float, limit: int) -> Target:
    def judge(scores: Scores) -> Verdict:
        score = scores[AZCONN]
        # The bucket starts full, and those messages are free.
        share = score.amount / (limit * (score.seconds + BURST_SECONDS))
        return Verdict("share of the server's limit", f"{goal:.0%}", f"{share:.1%}", share >= goal)

    return judge


def refused_under(goal: float) -> Target:
    def judge(scores: Scores) -> Verdict:
        share = max(sample.refused / sample.requests for sample in scores[AZCONN].samples)
        return Verdict("requests refused", f"under {goal:.0%}", f"{share:.2%}", share < goal)

    return judge


def memory_under(limit: int) -> Target:
    def judge(scores: Scores) -> Verdict:
        peak = scores[AZCONN].peak_bytes
        return Verdict("peak memory", f"{limit // MIB} MiB", f"{peak / MIB:.1f} MiB", peak <= limit)

    return judge


bounded_memory = memory_under(MEMORY_LIMIT)


def time_at_most(goal: float, *others: str) -> Target:
    """Beside the sum of other entries' times."""

    def judge(scores: Scores) -> Verdict:
        ratio = scores[AZCONN].seconds / sum(scores[other].seconds for other in others)
        return Verdict(
            f"time beside {' plus '.join(others)}", f"at most {goal:g}×", f"{ratio:.2f}×", ratio <= goal
        )

    return judge


def same_memory_as(other: str, tolerance: float = 0.1) -> Target:
    def judge(scores: Scores) -> Verdict:
        ratio = scores[AZCONN].peak_bytes / scores[other].peak_bytes
        return Verdict(
            f"peak memory beside {other}",
            f"at most {1 + tolerance:g}×",
            f"{ratio:.2f}×",
            ratio <= 1 + tolerance,
        )

    return judge


def within(milliseconds: float) -> Target:
    def judge(scores: Scores) -> Verdict:
        taken = scores[AZCONN].seconds * 1000
        return Verdict("time", f"{milliseconds:g} ms", f"{taken:.2f} ms", taken <= milliseconds)

    return judge
