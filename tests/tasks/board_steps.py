"""Random steps for `board_run.py`. Most suit the state that the model is in, and some do not."""

from tests.tasks.board_model import ASSIGNED, DONE, FAILED, HELD, OPEN, Spec
from tests.tasks.board_run import ASSIGNERS, LEAD, WORKERS

IDS = "abcde"  # a task comes after earlier letters only, so there is no cycle
PATHS = ("src", "src/app.py", "docs")
JUMPS = (-10 * 86400, -3600, -300, -1, 300, 10 * 86400)
ENDINGS = ("done", "done", "fail", "release", "reassign", "cancel", "retract", "reject")
WEIGHTS = {
    **{"plan": 3, "plan_again": 3, "add": 2, "send": 3, "next": 6, "ack": 1, "done": 5, "done_next": 2, "fail": 2},
    **{"release": 3, "reassign": 3, "cancel": 2, "retract": 1, "gc": 3, "clear": 1, "locked": 2, "clock": 2},
    **{"backup": 2, "restore": 1, "lose_board": 1, "lose_team": 1, "lose_cache": 1},
    **{"edit": 3, "update": 2, "reject": 2},
}


class Steps:
    def __init__(self, chance, run, weights=WEIGHTS):
        self.chance, self.run, self.plan = chance, run, {}
        # Each run leaves some kinds out, so that the others meet more often.
        self.weights = {kind: weight for kind, weight in weights.items() if chance.random() < 0.8}
        self.reviewed = chance.choice([0, 0, 0.3, 0.8]) if "reject" in weights else 0

    def __next__(self):
        [kind] = self.chance.choices([*self.weights], [*self.weights.values()]) if self.plan else ["plan"]
        return self.of_kind(kind)

    def of_kind(self, kind):
        chance = self.chance
        match kind:
            case "plan":
                names = sorted(chance.sample(IDS, chance.randint(2, 4)))
                fresh = [name for name in names if not self.run.in_state(name, *OPEN)] or names
                self.plan = {name: self.spec(name, fresh) for name in fresh}
                return "add", LEAD, self.plan
            case "plan_again":
                if chance.random() < 0.4:
                    name = chance.choice([*self.plan])
                    self.plan = self.plan | {name: (self.text(), *self.plan[name][1:])}
                return "add", LEAD, self.plan
            case "update":
                self.plan = {name: self.changed(name, Spec(*spec)) for name, spec in self.plan.items()}
                return "add", LEAD, self.plan, True
            case "edit":
                name = self.task(*OPEN)
                other = Spec(*self.spec(name, []))._asdict()
                changes = {key: other[key] for key in self.some(Spec._fields[:-1], 0.3)}
                cycle = {"after": (chance.choice(sorted({name, *self.run.board.behind(name)})),)}
                return kind, name, changes or cycle
            case "reject":
                reviewed = [task.id for task in self.run.board.tasks.values() if task.reviewing]
                return kind, chance.choice(reviewed) if reviewed else self.task(DONE), chance.random() < 0.7
            case "add":
                name = chance.choice(IDS)
                return "add", chance.choice(ASSIGNERS), {name: self.spec(name, [])}
            case "send":
                return kind, chance.choice(IDS), chance.choice(WORKERS)
            case "next":
                return kind, chance.choice(WORKERS)
            case "ack":
                return kind, self.task(ASSIGNED)
            case "done" | "done_next" | "fail":
                return kind, self.task(*HELD)
            case "release":
                return kind, self.task(*HELD, FAILED), chance.random() < 0.5
            case "reassign":
                return kind, self.task(*OPEN, FAILED), chance.choice(WORKERS)
            case "cancel":
                return kind, self.task(*OPEN), chance.random() < 0.3
            case "retract":
                return kind, self.task(*OPEN)
            case "gc" | "clear":
                return kind, *self.some([*WORKERS, *ASSIGNERS], 0.6)
            case "locked":
                first = self.of_kind(chance.choice(ENDINGS))
                return kind, first, *(self.of_kind(each) for each in self.some(["gc"], 0.6))
            case "clock":
                return kind, chance.choice(JUMPS)
        return (kind,)

    def some(self, among, share):
        return tuple(each for each in among if self.chance.random() < share)

    def text(self):
        return f"text {self.chance.randrange(1000)}"

    def task(self, *states):
        suitable = [task.id for task in self.run.board.having(*states)]
        return self.chance.choice(suitable if suitable and self.chance.random() < 0.9 else IDS)

    def spec(self, name, planned):
        known = {*planned, *self.run.board.tasks, *self.some(IDS, 0.02)}
        after = self.some([each for each in IDS if each < name and each in known], 0.4)
        priority = self.chance.choice([0, 0, 0, -1, 1, 2])
        review = self.chance.random() < self.reviewed and (self.some(WORKERS, 0.3) or True)
        done = self.chance.random() < 0.08
        return self.text(), after, self.some(WORKERS, 0.35), self.some(PATHS, 0.12), priority, review, done

    def changed(self, name, spec):
        other = Spec(*self.spec(name, self.plan))._asdict()
        keys = self.some(Spec._fields, 0.15)
        return tuple(spec._replace(**{key: other[key] for key in keys}))
