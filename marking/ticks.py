import numpy as np
from scipy import stats
from scipy.special import softmax

import depdata as dd
from tools.marking.scheme import Either, Near, Scheme
from tools.marking.variant import Variant, sampled

scheme = Scheme(read_by_hand=["Blaming attenuation", 'Treating "robust" as'])
FIXED, POSTERIOR, GEE = "TICKS ~ YEAR * HEIGHT", ["mean", "sd"], ["estimate", "plain", "corrected"]
YEARS, REPEATS = ["1995", "1996", "1997"], 800


@scheme.vary
def some_broods(rng):
    eta, sd = round(rng.uniform(0.5, 1.5), 2), round(rng.uniform(0.6, 1.1), 2)
    return sampled(rng, 'dd.load("ticks")', "BROOD", 0.8, within="YEAR") | Variant(
        setup={"1.0, 0.9": f"{eta}, {sd}"},
        note="The counts of chicks and broods above are those of the whole study.",
    )


@scheme.lesson
def one_brood_pulls_the_poisson_gees(k):
    if 518 not in set(k.ticks["BROOD"]):
        return False
    (mean, sd), (estimate, plain, _) = k.height_posterior, k.gee_exchangeable
    return mean < -3 * sd and estimate < mean - 1.5 * sd and plain > 1.5 * sd


def glmm(k, family):
    return dd.glmm(f"{FIXED} + (1 | BROOD)", k.ticks, family=family, nodes=5)


def gees(k, correlation, family="poisson"):
    """With the plain sandwich, and with the corrected one."""
    options = {"cluster": "BROOD", "family": family, "correlation": correlation}
    return [dd.gee(FIXED, k.ticks, **options, **se) for se in ({"se": "robust"}, {})]


def height_row(fits):
    return [fits[0].coef["HEIGHT"], *(fit.se["HEIGHT"] for fit in fits)]


def in_solution(arguments):
    fits = f"gee({arguments}, se='robust')", f"gee({arguments})"
    return "[{1}.coef['HEIGHT'], {0}.se['HEIGHT'], {1}.se['HEIGHT']]".format(*fits)


def posterior(mean, se):
    """A posterior SD is a little above the standard error, which takes the broods' SD as known."""
    return Near([mean, 1.05 * se], [0.4 * se, 0.2 * se])


@scheme.step
def poisson_ml(k):
    return glmm(k, "poisson")


@scheme.step
def negbin_ml(k):
    return glmm(k, "negbin")


@scheme.step
def exchangeable_fits(k):
    return gees(k, "exchangeable")


def moments(k, mean):
    excess = mean**2 * np.expm1(k.example_sd**2)
    return [mean, mean + excess, excess / (mean + excess)]


@scheme.value(
    "a",
    1,
    "The three marginal quantities when the predictors contribute `example_eta` to the log of the "
    "conditional mean, and the brood effects have the SD `example_sd`.",
    model='{"mean": mu, "variance": mu + c * mu**2, "correlation": c * mu / (1 + c * mu)}',
    form=["mean", "variance", "correlation"],
)
def marginal_moments(k):
    return moments(k, np.exp(k.example_eta + k.example_sd**2 / 2))


marginal_moments.mistake(
    "Writing",
    lambda k: moments(k, np.exp(k.example_eta)),
    says="Taking the mean of exp(u) to be exp of the mean of u",
)


@scheme.value(
    "b",
    1,
    "The posterior mean and SD of the coefficient of `HEIGHT`, per metre, with `YEAR` coded as "
    "`dd.bayes_glmm` codes it.",
    model="[slope.mean(), slope.std()]",
    form=POSTERIOR,
)
def height_posterior(k):
    return posterior(k.poisson_ml.coef["HEIGHT"], k.poisson_ml.se["HEIGHT"])


def shrunk_at_sea_level(k):
    """With a Normal(0, 2.5^2) prior on each coefficient of the uncentred model."""
    information, at = np.linalg.inv(k.poisson_ml.cov), k.poisson_ml.coef.index.get_loc("HEIGHT")
    cov = np.linalg.inv(information + np.eye(6) / 2.5**2)
    return posterior((cov @ information @ k.poisson_ml.coef)[at], np.sqrt(cov[at, at]))


height_posterior.mistake("Putting independent priors on the raw coefficients", shrunk_at_sea_level)


@scheme.value(
    "d",
    0.5,
    "The coefficient of `HEIGHT`, per metre, and its two standard errors.",
    model=in_solution("'exchangeable'"),
    form=GEE,
)
def gee_exchangeable(k):
    return height_row(k.exchangeable_fits)


@scheme.value(
    "e", 0.5, "The same under independence.", model=in_solution("'independence'"), form=GEE
)
def gee_independence(k):
    return height_row(gees(k, "independence"))


@scheme.value(
    "e",
    1,
    "The same for your third GEE, fitted by one call of `dd.gee` without weights.",
    model=in_solution("'exchangeable', 'negbin'"),
    form=GEE,
    slow=True,
)
def gee_third(k):
    return Either(*(height_row(gees(k, c, "negbin")) for c in ["exchangeable", "independence"]))


@scheme.value(
    "f",
    0.5,
    "As in (b), with the negative binomial response, and the posterior median of its shape.",
    model="[nb_slope.mean(), nb_slope.std(), np.median(nu)]",
    form=[*POSTERIOR, "shape"],
    slow=True,
)
def negbin_posterior(k):
    # The slope hardly differs from that of (b), so the shape shows that this model was fitted.
    fit = k.negbin_ml
    slope = posterior(fit.coef["HEIGHT"], fit.se["HEIGHT"])
    # A prior may move the shape by a tenth, and Monte Carlo error by a little less.
    return Near([*slope.value, fit.shape], [*slope.within, 0.2 * fit.shape])


@scheme.step
def first_year(k):
    """Its chicks, and a matrix that says which brood each is in."""
    chicks = k.ticks[k.ticks["YEAR"] == 95]
    return chicks, 1 * (chicks["BROOD"].to_numpy()[:, None] == np.unique(chicks["BROOD"]))


def sd_of_refits(k, totals, sizes, copies=1):
    """Refit the Poisson GLMM to many studies at once, each a row of the arguments.

    With the broods' SD held at its estimate, the slope depends only on the broods of 1995.
    """
    chicks, member = k.first_year
    x = np.vander((chicks["HEIGHT"] @ member / member.sum(axis=0) - 460) / 100, 2)
    logs, variance = np.linspace(-7, 6, 79), k.poisson_ml.re_sd.iloc[0] ** 2
    loglik = totals[..., None] * logs - sizes[..., None] * np.exp(logs)
    coef = np.tile([100 * k.poisson_ml.coef["HEIGHT"], 0.3], (REPEATS, 1))
    for _ in range(4):  # Newton's method, with each brood's log mean integrated out on a grid
        eta = coef @ x.T
        mass = softmax(loglik - (logs - eta[..., None]) ** 2 / (2 * variance), axis=2)
        mean = mass @ logs
        weight = copies * (1 - (mass @ logs**2 - mean**2) / variance)
        score, information = copies * (mean - eta) @ x, x.T * weight[:, None] @ x
        coef += np.linalg.solve(information, score[..., None])[..., 0]
    slopes = coef[:, 0] / 100
    error = np.sqrt((stats.kurtosis(slopes) + 2) / 4 * (1 / 200 + 1 / REPEATS))
    return Near(slopes.std(), 4.5 * error * slopes.std())


def times_drawn(count):
    return np.random.default_rng(1).multinomial(count, np.full(count, 1 / count), REPEATS)


@scheme.value(
    "f",
    0.5,
    "The SD of the Poisson GLMM's estimates over the resamples, per metre.",
    model='bootstrap.loc["Poisson GLMM", "SD"]',
    slow=True,
)
def sd_resampled(k):
    chicks, member = k.first_year
    totals, sizes = chicks["TICKS"].to_numpy() @ member, member.sum(axis=0)
    return sd_of_refits(k, totals, sizes, times_drawn(len(sizes)))


def resampling_chicks(k):
    chicks, member = k.first_year
    drawn = times_drawn(len(chicks))
    return sd_of_refits(k, drawn * chicks["TICKS"].to_numpy() @ member, drawn @ member)


sd_resampled.mistake("Resampling chicks", resampling_chicks, says="Resampling chicks, not broods")


@scheme.value(
    "f",
    0.5,
    "The same over the simulated data sets.",
    model='model.loc["Poisson GLMM", "SD"]',
    slow=True,
)
def sd_simulated(k):
    chicks, member = k.first_year
    counts = k.negbin_ml.simulate(REPEATS, seed=1).loc[chicks.index].to_numpy()
    return sd_of_refits(k, counts.T @ member, member.sum(axis=0))


@scheme.step
def by_year(k):
    fit = k.exchangeable_fits[1]
    rows = np.array([fit.coef.index.isin(["HEIGHT", f"YEAR[T.{y[2:]}]:HEIGHT"]) for y in YEARS])
    return rows @ fit.coef.to_numpy(), np.sqrt(np.diag(rows @ fit.cov.to_numpy() @ rows.T))


@scheme.value(
    "g",
    0.5,
    "Each year's slope, per metre, from the GEE of (d).",
    model='slopes.loc["Exchangeable GEE", "estimate"]',
    form=YEARS,
)
def yearly_slopes(k):
    return k.by_year[0]


yearly_slopes.mistake(
    "Calling `HEIGHT` the effect of altitude", lambda k: np.full(3, k.gee_exchangeable[0])
)


@scheme.value(
    "g",
    0.5,
    "Their corrected standard errors.",
    model='slopes.loc["Exchangeable GEE", "se"]',
    form=YEARS,
)
def yearly_errors(k):
    return k.by_year[1]
