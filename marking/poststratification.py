import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_expit, softmax

import depdata as dd
from tools.marking.scheme import Near, Scheme
from tools.marking.variant import Variant, new_seed

scheme = Scheme(read_by_hand=["Using the pupils' true grades to choose the model"])
DIRECT, SIZES = ["raw", "weighted"], ["under 100", "the rest"]
SLACK = 4.5 / np.sqrt(400) + 0.15  # in posterior SDs: Monte Carlo error, and the key's own

# A table of cells has a row for each authority, and a column for each band and gender.
X = np.array([[1, *(np.arange(1, 5) == band), girl] for band in range(5) for girl in (0, 1)], float)


@scheme.vary
def own_survey(rng):
    top, other = round(rng.uniform(1.15, 1.35), 2), round(rng.uniform(0.7, 0.85), 2)
    return Variant(
        setup={"default_rng(1)": f"RandomState({new_seed(rng)})", "1.2, 0.8": f"{top}, {other}"},
        statement={"1.2 for a pupil": f"{top} for a pupil", "0.8 for any": f"{other} for any"},
        note="Draw both surveys with the numbers in `lottery`, which are your own.",
    )


@scheme.lesson
def weights_mend_only_bias_and_schools_matter(k):
    replies = k.register[k.register["first"]]
    residual = replies["top"] - replies.groupby("kind")["top"].transform("mean")
    pairs = {}
    for group in ["lea", "school"]:
        count, total, squares = (np.bincount(replies[group], residual**j) for j in range(3))
        pairs[group] = np.array([count @ (count - 1), (total**2 - squares).sum()]) / 2
    (within, alike), (between, less_alike) = pairs["school"], pairs["lea"] - pairs["school"]
    z_schools = (alike / within - less_alike / between) * np.sqrt(within) / residual.var()
    raw, weighted = k.direct_mean_errors
    return z_schools > 2.5 and abs(weighted) < raw / 3 and replies["lea"].nunique() < 131


@scheme.step
def register(k):
    band = (k.pupils["gcsescore"].to_numpy()[:, None] > k.cuts).sum(axis=1)
    girl, top = (k.pupils["gender"] == "F").to_numpy(), k.pupils["score"].to_numpy() >= 8
    chance = k.band_chance[band] * np.where(girl, k.girl_factor, k.boy_factor)
    columns = {name: k.pupils[name].cat.codes.astype(int) for name in ["lea", "school"]}
    columns |= {"band": band, "girl": 1 * girl, "kind": 2 * band + girl, "top": 1 * top}
    keen = chance * np.where(top, k.top_factor, k.other_factor)
    return pd.DataFrame(columns | {"first": k.lottery < chance, "second": k.lottery < keen})


@scheme.step
def tables(k):
    """The pupils and the top grades in each cell, for everyone and for each survey."""
    cell, top = 10 * k.register["lea"] + k.register["kind"], k.register["top"]
    who = {"all": 1 + 0 * top, "first": k.register["first"], "second": k.register["second"]}
    return {
        name: [np.bincount(cell, w, 1310).astype(int).reshape(131, 10) for w in (rows, rows * top)]
        for name, rows in who.items()
    }


def share(p, counts):
    return (p * counts).sum(axis=-1) / counts.sum(axis=-1)


@scheme.step
def truth(k):
    return k.tables["all"][1].sum(axis=1) / k.tables["all"][0].sum(axis=1)


@scheme.step
def heard(k):
    return k.tables["first"][0].any(axis=1)


def posterior(n, y, draws=2000):
    """Draws of the cells' probabilities, and of those with the effects at zero.

    Laplace's approximation at each of a grid of SDs, so that their uncertainty is included.
    """
    sds, mode, fits, rng = np.arange(0.025, 0.9, 0.05), np.zeros(137), [], np.random.default_rng(1)
    for sd in sds:
        prior = np.r_[np.full(6, 1 / 5**2), np.full(131, 1 / sd**2)]
        for _ in range(5):
            eta = X @ mode[:6] + mode[6:, None]
            residual, w = y - n * expit(eta), n * expit(eta) * expit(-eta)
            blocks = [[X.T * w.sum(axis=0) @ X, (w @ X).T], [w @ X, np.diag(w.sum(axis=1))]]
            information = np.block(blocks) + np.diag(prior)
            score = np.r_[residual.sum(axis=0) @ X, residual.sum(axis=1)] - prior * mode
            mode = mode + np.linalg.solve(information, score)
        cov = np.linalg.inv(information)
        height = (y * eta + n * log_expit(-eta)).sum() - prior @ mode**2 / 2
        height += np.linalg.slogdet(cov * prior)[1] / 2 + stats.t.logpdf(sd, 3)
        # The posterior is skewed, and its third derivatives take us from the mode to the mean.
        variance = np.diag(X @ cov[:6, :6] @ X.T) + 2 * cov[6:, :6] @ X.T + np.diag(cov)[6:, None]
        skew = w * (expit(eta) - 0.5) * variance
        fits.append((height, mode + cov @ np.r_[skew.sum(axis=0) @ X, skew.sum(axis=1)], cov))
    counts = np.round(draws * softmax([fit[0] for fit in fits])).astype(int)
    drawn = np.vstack(
        [
            mean + rng.normal(size=(count, 137)) @ np.linalg.cholesky(cov).T
            for count, (_, mean, cov) in zip(counts, fits, strict=True)
        ]
    )
    typical = (drawn[:, :6] @ X.T)[:, None]
    return expit(typical + drawn[:, 6:, None]), expit(typical)


@scheme.step
def cell_draws(k):
    return posterior(*k.tables["first"])


@scheme.step
def share_draws(k):
    return share(k.cell_draws[0], k.tables["all"][0])


def national(p, counts):
    draws = share(p.reshape(len(p), -1), counts.ravel())
    return Near(draws.mean(), SLACK * draws.std())


@scheme.step
def direct_misses(k):
    n, y = (table[k.heard] for table in k.tables["first"])
    weights = np.array([np.ones(10), k.tables["all"][0].sum(axis=0) / n.sum(axis=0)])
    return weights @ y.T / (weights @ n.T) - k.truth[k.heard]


@scheme.value(
    "a",
    1,
    "The two estimates of the national share. Draw the survey with `lottery`, as the set-up says.",
    model="national[:2]",
    form=DIRECT,
)
def national_shares(k):
    n, y = (table.sum(axis=0) for table in k.tables["first"])
    return [y.sum() / n.sum(), share(y / n, k.tables["all"][0].sum(axis=0))]


@scheme.value(
    "a",
    0.5,
    "The mean errors, as estimate minus truth, with each authority counting equally.",
    model='errors(estimates)["mean error"].to_numpy() / 100',
    form=DIRECT,
)
def direct_mean_errors(k):
    return Near(k.direct_misses.mean(axis=1), 0.0005)


@scheme.value(
    "a",
    0.5,
    "The root mean squared errors.",
    model='errors(estimates)["RMS error"].to_numpy() / 100',
    form=DIRECT,
)
def direct_rms_errors(k):
    return np.sqrt((k.direct_misses**2).mean(axis=1))


@scheme.value(
    "b",
    1,
    "The posterior mean of each authority's share, in order of `lea`. Here and below, use the "
    "default priors of `dd.bayes_glmm`, or others as weak.",
    model='estimates["MRP"]',
    form=(131,),
    slow=True,
)
def mrp_shares(k):
    return Near(k.share_draws.mean(axis=0), SLACK * k.share_draws.std(axis=0))


@scheme.value(
    "b",
    1,
    "The posterior mean of the national share, by the same method.",
    model='np.average(estimates["MRP"], weights=size)',
    slow=True,
)
def mrp_national(k):
    return national(k.cell_draws[0], k.tables["all"][0])


mrp_national.mistake(
    "Averaging over the replies", lambda k: national(k.cell_draws[0], k.tables["first"][0])
)
mrp_national.mistake(
    "Dropping the empty cells",
    lambda k: national(k.cell_draws[0], k.tables["all"][0] * (k.tables["first"][0] > 0)),
)


@scheme.value(
    "b",
    1,
    "The root mean squared error of the posterior means over the authorities with any replies, "
    "and the same with every authority's effect set to zero.",
    model='errors(estimates).loc[["MRP", "Register only"], "RMS error"].to_numpy() / 100',
    form=["with effects", "without"],
    slow=True,
)
def mrp_rms_errors(k):
    means = np.array([share(p.mean(axis=0), k.tables["all"][0]) for p in k.cell_draws])
    return Near(np.sqrt(((means - k.truth)[:, k.heard] ** 2).mean(axis=1)), 0.002)


@scheme.value(
    "c",
    1,
    "The share of the central intervals from (b) that contain the truth, in each set of "
    "authorities.",
    model='coverage.loc["Expected share"] / 100',
    form=SIZES,
    slow=True,
)
def share_covered(k):
    lower, upper = np.quantile(k.share_draws, [0.025, 0.975], axis=0)
    # With 400 draws, a limit has a Monte Carlo error of about a twentieth of the width.
    margin = np.minimum(k.truth - lower, upper - k.truth) / (upper - lower)
    chance, small = stats.norm.cdf(20 * margin), k.tables["all"][0].sum(axis=1) < 100
    sets = np.array([small / small.sum(), ~small / (~small).sum()])
    return Near(sets @ chance, 4.5 * np.sqrt(sets**2 @ (chance * (1 - chance))) + 0.01)


def width(draws):
    return np.ptp(np.quantile(draws, [0.025, 0.975], axis=0), axis=0)


@scheme.value(
    "c",
    0.5,
    "The mean width of the intervals from (b), over all the authorities.",
    model='coverage.loc["Expected share", "mean width"] / 100',
    slow=True,
)
def width_before(k):
    return Near(mean := width(k.share_draws).mean(), 0.1 * mean)


width_before.mistake(
    "Averaging the ends of the cells' intervals",
    lambda k: share(width(k.cell_draws[0]), k.tables["all"][0]).mean(),
)


@scheme.value(
    "c",
    0.5,
    "The same for your improved intervals.",
    model='coverage.loc["Actual share", "mean width"] / 100',
    slow=True,
)
def width_after(k):
    everyone, (n, y) = k.tables["all"][0], k.tables["first"]
    unseen = np.random.default_rng(1).binomial(everyone - n, k.cell_draws[0][::2])
    return Near(mean := width((y + unseen).sum(axis=2) / everyone.sum(axis=1)).mean(), 0.06 * mean)


@scheme.value(
    "d",
    1,
    "Twice the gain in log-likelihood from each addition by itself, with `nodes=1` in every fit. "
    "The slope is on the band's number, and is correlated with the authority's intercept.",
    model='{name: 2 * (f.loglik - screened["authority"].loglik) for name, f in screened.items()}',
    form=["slope", "school"],
    slow=True,
)
def likelihood_ratios(k):
    replies = k.register[k.register["first"]]
    first, *richer = (
        dd.glmm(f"top ~ C(band) + girl + {terms}", replies, family="binomial", nodes=1).loglik
        for terms in ["(1 | lea)", "(1 + band | lea)", "(1 | lea) + (1 | school)"]
    )
    return Near(2 * (np.array(richer) - first), 0.1)


@scheme.value(
    "e",
    1,
    "The posterior mean of the national share from the second survey, drawn with the same "
    "`lottery`.",
    model="np.average(second.mean(axis=1), weights=size)",
    slow=True,
)
def second_national(k):
    return national(posterior(*k.tables["second"], draws=1000)[0], k.tables["all"][0])


@scheme.value(
    "e",
    1,
    "The change from the first survey to the second in the log odds that a reply has a top grade, "
    "for girls in the highest band. Give its value in theory, not an estimate from your replies.",
    model="np.log(top_factor / other_factor)",
)
def log_odds_shift(k):
    return np.log(k.top_factor) - np.log(k.other_factor)
