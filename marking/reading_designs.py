from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Writing `(1 | diet)`"])
TABLE = """
| Clinic | Therapist 1 | Therapist 2 | Therapist 3 | Therapist 4 |
|---|---|---|---|---|
| A | new | new | usual | usual |
| B | usual | new | usual | new |
| C | new | usual | usual | new |
| D | usual | usual | new | new |
""".strip()


def allocation(rng, clinics, therapists):
    rows = [["Clinic", *(f"Therapist {i + 1}" for i in range(therapists))]]
    rows += [["---"] * (therapists + 1)]
    for clinic in "ABCDEFGHIJ"[:clinics]:
        rows += [[clinic, *rng.permutation(["new", "usual"] * (therapists // 2))]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@scheme.vary
def sizes(rng):
    # With fewer tanks, the rehearsal in (d) too often estimates their variance as zero.
    tanks, diets, fish = 2 * rng.integers(8, 25), rng.integers(3, 7), rng.integers(5, 31)
    clinics, therapists = rng.integers(4, 11), rng.choice([4, 6])
    readers, scans = rng.integers(5, 20), 10 * rng.integers(4, 10)
    return Variant(
        setup={
            "12, 3, 10": f"{tanks}, {diets}, {fish}",
            "4, 4, 8, 50": f"{clinics}, {therapists}, {readers}, {scans}",
        },
        statement={
            "Twelve fish tanks are assigned": f"A study has {tanks} fish tanks, assigned",
            "six to each": f"{tanks // 2} to each",
            "three cages": f"{diets} cages",
            "three diets": f"{diets} diets",
            "Ten fish from each cage are": f"From each cage, {fish} fish are",
            "1 to 12": f"1 to {tanks}",
            "Four clinics compare": f"A trial in {clinics} clinics compares",
            TABLE: allocation(rng, clinics, therapists),
            "Eight radiologists each read": f"Each of {readers} radiologists reads",
            "50 scans": f"{scans} scans",
        },
    )


@scheme.lesson
def a_missing_level_inflates_the_count(k):
    return k.df_without_cages[1] > 4 * k.df_diet and k.df_same_effect > 3 * k.df_varying_effect


@scheme.step
def all_fish(k):
    return k.n_tanks * k.n_diets * k.n_fish


def diet_terms(k):
    """What diet takes from its stratum, with the interaction and without."""
    return [2 * (k.n_diets - 1), k.n_diets - 1]


@scheme.value(
    "a",
    1,
    "The error degrees of freedom for water.",
    model='round(df["(1 | tank/diet)"]["water"])',
)
def df_water(k):
    return k.n_tanks - 2


@scheme.value(
    "a", 1, "The error degrees of freedom for diet.", model='round(df["(1 | tank/diet)"]["diet"])'
)
def df_diet(k):
    return Either(*(k.n_tanks * (k.n_diets - 1) - used for used in diet_terms(k)))


df_water.mistake("Counting rows", lambda k: k.all_fish - 2 * k.n_diets)
df_diet.mistake("Counting rows", lambda k: k.all_fish - 2 * k.n_diets)
df_diet.mistake("Counting rows", lambda k: k.df_without_cages[1])


@scheme.value(
    "b",
    1,
    "The error degrees of freedom for therapy, if its effect is the same in all clinics.",
    model="n_clinics * n_therapists - n_clinics - 1",
)
def df_same_effect(k):
    return k.n_clinics * (k.n_therapists - 1) - 1


df_same_effect.mistake("Counting rows", lambda k: k.n_clinics * (10 * k.n_therapists - 1) - 1)


@scheme.value("b", 1, "The same, if its effect may vary among them.", model="n_clinics - 1")
def df_varying_effect(k):
    return k.n_clinics - 1


@scheme.value(
    "c",
    1,
    "The number of units behind the makers' claim. If it rests on several kinds, give the fewest.",
    model="min(n_readers, n_scans)",
)
def units_for_aid(k):
    return k.n_readers


units_for_aid.mistake("Stopping at intercepts in (c)", lambda k: k.n_readers * k.n_scans)


@scheme.value(
    "d",
    1,
    "The error degrees of freedom for each treatment when you leave out the cages.",
    model='df["(1 | tank)"]',
    form=["water", "diet"],
)
def df_without_cages(k):
    among_fish = k.all_fish - k.n_tanks
    return Either(*(Near([k.df_water, among_fish - used], 0.5) for used in diet_terms(k)))
