# Nested and crossed models in lme4 and glmmTMB. See README.md.
library(lme4)

tight <- list(rhoend = 1e-10, maxfun = 1e5)
fitters <- list(
  lmer = function(case, table) {
    control <- lmerControl("bobyqa", optCtrl = tight)
    do.call(lmerTest::lmer, list(case_formula(case), table, REML = case$reml, control = control))
  },
  glmer = function(case, table) {
    control <- glmerControl("bobyqa", optCtrl = tight, tolPwrss = 1e-13, calc.derivs = TRUE)
    glmer(case_formula(case), table, case_family(case), control = control)
  },
  glmmTMB = function(case, table) {
    family <- if (case$family == "negbin") glmmTMB::nbinom2() else case_family(case)
    glmmTMB::glmmTMB(case_formula(case), table, family)
  }
)

results <- function(case) {
  fit <- fitters[[case$fitter]](case, case_data(case))
  part <- function(value) if (case$fitter == "glmmTMB") value$cond else value
  found <- list(
    coef = as.list(part(fixef(fit))), se = I(unname(sqrt(diag(as.matrix(part(vcov(fit))))))),
    re_sd = I(sort(unname(unlist(lapply(part(VarCorr(fit)), attr, "stddev"))))),
    loglik = c(logLik(fit)), fitted = I(unname(head(fitted(fit), 20)))
  )
  if (case$fitter != "lmer") return(found)
  effects <- as.data.frame(ranef(fit))
  c(found, list(
    df = I(unname(coef(summary(fit))[, "df"])), sigma = sigma(fit),
    effect_squares = c(sum(effects$condval^2), sum(effects$condsd^2))
  ))
}

linear <- function(name, ..., reml = TRUE) case(name, ..., fitter = "lmer", reml = reml)
laplace <- function(..., fitter = "glmer") case(..., fitter = fitter, nodes = 1)
ticks <- "TICKS ~ YEAR + altitude + (1 | BROOD) + (1 | LOCATION)"
altitude <- "altitude = (HEIGHT - 462) / 36"

cases <- list(
  linear("penicillin", "penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
  linear("pastes", "pastes", "strength ~ 1 + (1 | batch/cask)", reml = FALSE),
  linear("oats", "oats", "yield ~ Variety + nitro + (1 | Block/Variety)"),
  linear("machines", "machines", "score ~ Machine + (1 | Worker) + (1 | Worker:Machine)"),
  linear("cake", "cake", "angle ~ recipe + temp + (1 | replicate/recipe)"),
  linear("egsingle", "egsingle", "math ~ year + (year | childid) + (year | schoolid)"),
  linear("scotssec", "scotssec", "attain ~ verbal * sex + (1 | primary) + (verbal || second)"),
  linear("pigs", "dietox", "Weight ~ Time + Cu + (Time | Pig) + (1 | Litter) + (1 | Time)"),
  laplace("verbagg", "verbagg", "r2 ~ Anger + Gender + btype + (1 | id) + (1 | item)", "binomial"),
  laplace("guimmun", "guimmun", "immun ~ kid2p + rural + (1 | mom) + (1 | comm)", "binomial"),
  laplace("cbpp", "cbpp", "incidence ~ period + (1 | herd/period)", "binomial", trials = "size"),
  laplace("ticks", "ticks", ticks, "poisson", eval = altitude),
  laplace("ticks_by_chick", "ticks", paste(ticks, "+ (1 | INDEX)"), "poisson", eval = altitude),
  laplace("salamanders_slope", "salamanders", "count ~ mined + (1 | site) + (mined | spp)", "poisson"),
  laplace("ticks_negbin", "ticks", ticks, "negbin", eval = altitude, fitter = "glmmTMB"),
  laplace("salamanders_negbin", "salamanders", "count ~ mined + (1 | site) + (1 | spp)", "negbin",
          fitter = "glmmTMB"),
  laplace("verbagg_probit", "verbagg", "r2 ~ btype + (situ | id) + (1 | item)", "binomial", "probit",
          fitter = "glmmTMB")
)

write_references("several", c("lme4", "lmerTest", "glmmTMB"), cases = fit_all(cases, results))
