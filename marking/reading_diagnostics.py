import numpy as np

from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant

scheme = Scheme(read_by_hand=["Calling `sigma_u ~ normal(0, 1)` a fault", "Adding `u ~ normal"])
FORMS = {"centred", "non-centred"}


@scheme.vary
def constants(rng):
    sigma = round(rng.uniform(0.75, 1.15), 2)
    pupils = [int(rng.integers(2, 4)), 5 * int(rng.integers(8, 19)), int(rng.integers(4, 9))]
    se = sigma / np.sqrt(pupils)
    kept = rng.uniform([0.12, 0.86, 0.2], [0.35, 0.96, 0.45])
    variance = se**2 * kept / (1 - kept)
    supplied = np.array([se[0], se[1], se[2] ** 2])
    # What run C does not put down to sampling error, it puts down to the schools.
    medians = np.sqrt(variance + se**2 - supplied**2).round(2).tolist()
    supplied = supplied.round(3).tolist()
    return Variant(
        setup={
            "0.92": f"{sigma}",
            "[2, 60, 5]": f"{pupils}",
            "[0.65, 0.12, 0.17]": f"{supplied}",
            "[0.36, 0.42, 0.46]": f"{medians}",
        },
        statement={
            "0.92": f"{sigma:.2f}",
            "2 | about 60 | up to 5": "{} | about {} | up to {}".format(*pupils),
            "0.65 | 0.12 | 0.17": "{:.3f} | {:.3f} | {:.3f}".format(*supplied),
            "0.36 | 0.42 | 0.46": "{:.2f} | {:.2f} | {:.2f}".format(*medians),
        },
        note="The numbers in your table are made up, on the pattern of three real runs.",
    )


@scheme.lesson
def both_forms_are_wrong_and_run_c_overstates(k):
    weak, strong = k.shrinkage_factors
    return weak < 0.4 and strong > 0.8 and k.run_c_sigma_u < k.runs["sigma_u"]["C"] - 0.06


@scheme.value(
    "b",
    2,
    "A typical shrinkage factor for runs A and B: the share of its distance from the overall mean "
    "that a school keeps.",
    model='runs["sigma_u"] ** 2 / (runs["sigma_u"] ** 2 + runs["se"] ** 2)',
    form=["A", "B"],
)
def shrinkage_factors(k):
    runs = k.runs.loc[["A", "B"]]
    errors = [runs["se"], k.sigma / np.sqrt(runs["pupils"])]
    return Either(*((1 / (1 + (se / runs["sigma_u"]) ** 2)).to_numpy() for se in errors))


@scheme.value("b", 1, "The form in which you would run A again.", model='"non-centred"', form=FORMS)
def form_for_a(k):
    return "centred" if k.shrinkage_factors[0] > 0.5 else "non-centred"


@scheme.value("b", 1, "The same for B.", model='"centred"', form=FORMS)
def form_for_b(k):
    return "centred" if k.shrinkage_factors[1] > 0.5 else "non-centred"


form_for_b.mistake("Prescribing the non-centred form for every bad run", lambda k: "non-centred")


@scheme.value(
    "c",
    1,
    "If you would change a number in run C's column and run it again, its new value. If not, 0.",
    model='sigma / np.sqrt(runs["pupils"]["C"])',
)
def run_c_change(k):
    return Either(k.sigma / np.sqrt(k.runs["pupils"]["C"]), np.sqrt(k.runs["se"]["C"]))


@scheme.value(
    "c",
    1,
    "Your own rough value for `sigma_u`, worked by hand from run C's column. If you trust the "
    "run, give its median.",
    model='np.sqrt(runs["sigma_u"]["C"] ** 2 + runs["se"]["C"] ** 2 - run_c_change**2)',
)
def run_c_sigma_u(k):
    total = k.runs["sigma_u"]["C"] ** 2 + k.runs["se"]["C"] ** 2
    left = np.sqrt(total - k.run_c_change**2)
    return Near(left, 0.005 / left)  # as much as rounding two variances to 0.01 can move it


run_c_change.mistake("Passing run C on its diagnostics", lambda k: 0.0)
run_c_sigma_u.mistake("Passing run C on its diagnostics", lambda k: k.runs["sigma_u"]["C"])
