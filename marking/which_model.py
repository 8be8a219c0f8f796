from math import comb

from scipy import stats

from tools.marking.scheme import Scheme
from tools.marking.variant import Variant

scheme = Scheme(
    read_by_hand=["Choosing by the type of response", "Reporting the GLMM's odds ratio"]
)
IN_WORDS = {3: ("Six", "three"), 4: ("Eight", "four"), 5: ("Ten", "five")}


@scheme.vary
def constants(rng):
    wards, cows = int(rng.integers(3, 6)), rng.integers(12, 31)
    clean, rate = rng.integers(30, 81), rng.integers(15, 41)
    both_arms, one_arm = IN_WORDS[wards]
    found = round((100 - clean) * rate / 100, 1)
    healthy = 1 - found / 100
    return Variant(
        setup={
            "wards_per_arm = 3": f"wards_per_arm = {wards}",
            "400, 20": f"400, {cows}",
            "0.5, 0.2": f"{clean / 100}, {rate / 100}",
        },
        statement={
            "Six wards": f"{both_arms} wards",
            "three to": f"{one_arm} to",
            "three wards": f"{one_arm} wards",
            "2,400": f"{800 * wards:,}",
            "20 cows": f"{cows} cows",
            "10%": f"{found:g}%",
            "0.9^{20} = 0.88": f"{healthy:g}^{{{cows}}} = {1 - healthy**cows:.2f}",
            "half of all herds": f"{clean}% of all herds",
            "20%": f"{rate}%",
        },
    )


@scheme.lesson
def independence_overstates_the_risk(k):
    colleague = stats.binom.sf(0, k.n_cows, (1 - k.clean_share) * k.herd_rate)
    return k.batch_chances[0] + 0.15 < colleague < 0.99


@scheme.value("d", 1, "The chance that the last sentence asks for.", model="chance")
def chance_same_arm(k):
    return 2 / comb(2 * k.wards_per_arm, k.wards_per_arm)


chance_same_arm.mistake(
    "Answering 1/20 in (d)",
    lambda k: k.chance_same_arm / 2,
    says="Counting only the allocation in which the best wards all have the new routine",
)


# One chance has too few values for every student to have their own, so a second is asked for.
@scheme.value(
    "e",
    1,
    "With the herds of the last sentence, the true chance that the batch has at least one infected "
    "cow, and also the chance that it has exactly one.",
    model='[chances["Truth"], (n_cows * rates * (1 - rates) ** (n_cows - 1)).mean()]',
    form=["at least one", "exactly one"],
)
def batch_chances(k):
    infected = stats.binom(k.n_cows, k.herd_rate)
    return [(1 - k.clean_share) * chance for chance in (infected.sf(0), infected.pmf(1))]
