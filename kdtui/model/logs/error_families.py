"""Which patterns are one error, within a revision and from one revision to the next."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from kdtui.model.logs.error_patterns import Pattern, pattern_of_an_answer
from kdtui.model.logs.rates import spells_in, traffic_odds
from kdtui.model.logs.tally import BySecond, Series, Tally

_FEWEST_VARIANTS = 3
_FEWEST_FIXED_WORDS = 3
_LIKENESS = 0.5  # The share of the longer message's words that the shorter has too.
_CONTAINMENT = 0.75  # The reverse, for a message that has gained or lost its context.
_FEWEST_MISSED = 2  # A pattern that was expected less often than this has not surely vanished.
_MOST_THAT_A_REWORDING_ADDS = 4
_SPELLS_OF_A_RARE_ERROR = 10  # So many more may be chance, where the baseline has only one or two.


class Family(Struct):
    """Patterns that are one error."""

    patterns: list[Pattern]
    before: BySecond
    after: BySecond

    @property
    def is_of_answers(self) -> bool:
        return self.patterns[0].is_of_answers


def families_in(tally: Tally, before: Series, after: Series) -> list[Family]:
    return _with_rewordings(_variants(tally, before, after), before, after)


def _variants(tally: Tally, before: Series, after: Series) -> list[Family]:
    """A word in which several patterns differ is a value that has no digit, such as a name."""
    known = dict.fromkeys([*tally.seen, *before.errors])
    patterns = [pattern for pattern in known if not pattern.is_of_answers]
    answers = [pattern for pattern in known if pattern.is_of_answers]
    variants: dict[Pattern, list[Pattern]] = defaultdict(list)
    for pattern in patterns:
        for template in _templates(pattern):
            variants[template].append(pattern)
    members: dict[Pattern, list[Pattern]] = defaultdict(list)
    for pattern in patterns:
        widest = max(_templates(pattern), key=lambda template: len(variants[template]), default=pattern)
        members[widest if len(variants[widest]) >= _FEWEST_VARIANTS else pattern].append(pattern)
    groups = filter(None, [*members.values(), answers])
    return [Family(group, _sum_of(before, group), _sum_of(after, group)) for group in groups]


def new_answers(families: Sequence[Family], before: Series, after: Series) -> list[Family]:
    """The statuses that are new on their routes, unless they have only taken the place of other 5xx answers."""
    answers = next((family for family in families if family.is_of_answers), None)
    if not (answers and answers.before):
        return []
    odds = traffic_odds(answers.before, answers.after, before, after)
    vanished = (counts for each, counts in before.errors.items() if each.is_of_answers and each not in after.errors)
    missed = (odds * spells_in(counts) for counts in vanished)
    replaced = sum(spells for spells in missed if spells >= _FEWEST_MISSED)
    newcomers = []
    for pattern in answers.patterns:
        on_any_route = pattern_of_an_answer(int(pattern.words[1]), "")
        counts = after.errors.get(pattern)
        is_unseen = pattern not in before.errors and on_any_route not in before.errors
        if counts and is_unseen and spells_in(counts) > _MOST_THAT_A_REWORDING_ADDS * replaced:
            newcomers.append(Family([pattern], Counter(), counts))
    return newcomers


def _templates(pattern: Pattern) -> Iterator[Pattern]:
    """The pattern with each of its words left open in turn. A trace keeps the first, which names its exception."""
    words = pattern.words
    if pattern.frames or len(words) > _FEWEST_FIXED_WORDS:
        for index in range(1 if pattern.frames else 0, len(words)):
            yield Pattern((*words[:index], "", *words[index + 1 :]), pattern.frames)


def _sum_of(series: Series, patterns: Sequence[Pattern]) -> BySecond:
    total: BySecond = Counter()
    for pattern in patterns:
        total.update(series.errors.get(pattern, ()))
    return total


def _with_rewordings(families: list[Family], before: Series, after: Series) -> list[Family]:
    """An error that seems new may be one that has vanished, in other words or in another function."""
    texts = [family for family in families if not family.is_of_answers]
    vanished = [family for family in texts if family.before and not family.after]
    for family in [family for family in texts if family.after and not family.before]:
        odds = traffic_odds(family.before, family.after, before, after)
        alike = [each for each in vanished if _are_alike(family.patterns[0], each.patterns[0])]
        counts = sum((each.before for each in alike), Counter[int]())
        # A few stray lines can be of a trace that another thread has torn apart.
        whole = (each for each in texts if each.before and _is_a_shred_of(family.patterns[0], each.patterns[0]))
        counts += sum((each.before for each in whole if each not in alike), Counter[int]())
        if spells_in(family.after) <= _MOST_THAT_A_REWORDING_ADDS * odds * spells_in(counts) + _SPELLS_OF_A_RARE_ERROR:
            family.before = counts
    return families


def _are_alike(one: Pattern, other: Pattern) -> bool:
    if one.frames and one.frames == other.frames:
        return one.words[:1] == other.words[:1]
    words, others = (set(" ".join(pattern.words).lower().replace("_", " ").split()) for pattern in (one, other))
    shared, (fewer, more) = len(words & others), sorted([len(words), len(others)])
    return shared >= _LIKENESS * more or shared >= max(2, _CONTAINMENT * fewer)


def _is_a_shred_of(one: Pattern, whole: Pattern) -> bool:
    return one.words == whole.words and bool(whole.frames) and set(one.frames) < set(whole.frames)
